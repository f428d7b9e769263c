import struct
import subprocess
import sys
from array import array
from io import BytesIO
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from recordings import BAYER, ENCODINGS, YUV, compressed_fields, image_fields, street

from roadseg_ros.errors import InputError
from roadseg_ros.io.frames.bit_depth import BitScaler
from roadseg_ros.io.frames.messages import decode_compressed, decode_image

PICTURE = street()
GREY = cv2.cvtColor(PICTURE, cv2.COLOR_BGR2GRAY)


def difference(a, b):
    assert a.shape == b.shape and a.dtype == b.dtype == np.uint8
    return cv2.absdiff(a, b).mean()


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_encoding_gives_the_clean_picture(encoding):
    frame = decode_image(image_fields(PICTURE, encoding))
    clean = GREY if encoding in ("mono8", "mono16", "8UC1") else PICTURE
    lossy = encoding in YUV or encoding.startswith("bayer")
    assert difference(frame, clean) <= (1.2 if lossy else 0)


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize(
    "layout", [{"padding": 3}, {"spare": 5}, {"big_endian": True}, {"padding": 64, "spare": 999}]
)
def test_the_layout_in_memory_changes_nothing(encoding, layout):
    frame = decode_image(image_fields(PICTURE, encoding, **layout))
    assert frame.flags.c_contiguous
    assert np.array_equal(frame, decode_image(image_fields(PICTURE, encoding)))


@pytest.mark.parametrize("encoding", [name for name in ENCODINGS if name.endswith("16")])
@pytest.mark.parametrize("bits", [10, 12, 14])
def test_sensors_of_fewer_than_16_bits(encoding, bits):
    frame = decode_image(image_fields(PICTURE, encoding, bits=bits))
    full = decode_image(image_fields(PICTURE, encoding))
    assert difference(frame, full) <= (0.2 if encoding.startswith("bayer") else 0)


@pytest.mark.parametrize("peaks", [(990, 1060), (1000, 4095), (4000, 4200)])
def test_brightness_does_not_flicker_with_the_peak(peaks):
    scaler, levels = BitScaler(), []
    for peak in peaks * 5:
        samples = np.full((4, 4), 500, np.uint16)
        samples[0, 0] = peak
        levels.append(int(scaler(samples)[2, 2]))
    assert max(levels[1:]) - min(levels[1:]) <= 3


def test_a_garbled_frame_does_not_darken_the_camera_for_good():
    scaler, samples = BitScaler(), np.full((2, 2), 1000, np.uint16)
    scaler(np.full((2, 2), 65535, np.uint16))
    assert [scaler(samples) for _ in range(900)][-1].max() == 250


@pytest.mark.parametrize("encoding", ["bgr8", "mono8"])
def test_the_common_encodings_are_not_copied(encoding):
    message = image_fields(PICTURE, encoding)
    message.data = array("B", message.data)
    assert np.shares_memory(decode_image(message), np.frombuffer(message.data, np.uint8))


@pytest.mark.parametrize(
    ("encoding", "change"),
    [
        ("rgb8", {"step": 0}),
        ("rgb8", {"step": 160}),
        ("rgb8", {"encoding": "RGB8 "}),
        ("nv12", {"step": 240}),
        ("nv12", {"height": 180}),
        ("nv24", {"step": 320}),
        ("nv24", {"step": 480}),
    ],
)
def test_drivers_that_bend_the_fields(encoding, change):
    message = image_fields(PICTURE, encoding)
    bent = SimpleNamespace(**{**vars(message), **change})
    assert np.array_equal(decode_image(bent), decode_image(message))


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_truncated_frame_is_refused(encoding):
    message = image_fields(PICTURE, encoding)
    message.data = message.data[:-1]
    with pytest.raises(InputError, match="truncated"):
        decode_image(message)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"encoding": "16UC1"}, "depth"),
        ({"encoding": "32FC1"}, "depth"),
        ({"encoding": "cmyk"}, "'cmyk' is not supported"),
        ({"width": 20000, "height": 20000}, "size limit"),
        ({"width": 0}, "empty"),
        ({"step": 100, "height": 100}, "step"),
        ({"encoding": "yuyv", "width": 159}, "even"),
        ({"encoding": "nv12", "height": 119}, "even"),
    ],
)
def test_a_bad_image_names_the_cause(change, cause):
    with pytest.raises(InputError, match=cause):
        decode_image(SimpleNamespace(**{**vars(image_fields(PICTURE)), **change}))


@pytest.mark.parametrize("encoding", ENCODINGS)
@given(st.integers(0, 6), st.integers(0, 6), st.integers(0, 50), st.integers(0, 300), st.booleans())
def test_any_fields_give_a_frame_or_an_input_error(encoding, width, height, step, size, big):
    message = SimpleNamespace(
        encoding=encoding, width=width, height=height, step=step, is_bigendian=big, data=bytes(size)
    )
    try:
        frame = decode_image(message)
    except InputError:
        return
    assert frame.dtype == np.uint8 and frame.shape[1] == width and frame.shape[2:] in ((), (3,))


@pytest.mark.parametrize(
    "format", ["jpeg", "jpg", "JPEG", "png", "", "mjpeg", "rgb8; jpeg compressed bgr8"]
)
@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_format_strings_in_the_wild(format, suffix):
    assert difference(decode_compressed(compressed_fields(PICTURE, format, suffix)), PICTURE) < 2


def test_compressed_in_rgb_order():
    message = compressed_fields(PICTURE[..., ::-1].copy(), "rgb8; png compressed rgb8", ".png")
    assert np.array_equal(decode_compressed(message), PICTURE)


@pytest.mark.parametrize("pattern", BAYER)
def test_a_compressed_mosaic_is_demosaiced(pattern):
    mosaic = np.frombuffer(image_fields(PICTURE, f"{pattern}8").data, np.uint8).reshape(GREY.shape)
    message = compressed_fields(mosaic, f"{pattern}8; jpeg compressed ")
    assert difference(decode_compressed(message), PICTURE) < 3


def test_compressed_grey_alpha_and_ten_bits():
    for stored, clean in [
        (GREY, GREY),
        (GREY.astype(np.uint16) * 4, GREY),
        (cv2.cvtColor(PICTURE, cv2.COLOR_BGR2BGRA), PICTURE),
    ]:
        assert np.array_equal(decode_compressed(compressed_fields(stored, "png", ".png")), clean)


def test_a_message_keeps_its_size_whatever_exif_says():
    exif, data = Image.Exif(), BytesIO()
    exif[0x0112] = 6
    Image.fromarray(GREY).save(data, "JPEG", exif=exif)
    assert decode_compressed(SimpleNamespace(format="", data=data.getvalue())).shape == GREY.shape


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
@pytest.mark.parametrize("share", [0, 0.001, 0.05, 0.5, 0.999])
def test_truncated_compressed_data_is_refused_quietly(suffix, share, capfd):
    message = compressed_fields(PICTURE, "", suffix)
    message.data = message.data[: int(len(message.data) * share)]
    with pytest.raises(InputError, match="truncated"):
        decode_compressed(message)
    assert capfd.readouterr().err == ""


def test_a_thumbnail_does_not_hide_truncation_and_padding_is_none():
    whole = compressed_fields(PICTURE).data
    thumbnail = compressed_fields(PICTURE[::8, ::8].copy()).data
    data = whole[:2] + b"\xff\xe3" + struct.pack(">H", len(thumbnail) + 2) + thumbnail + whole[2:]
    padded = SimpleNamespace(format="jpeg", data=data + bytes(5000))
    assert difference(decode_compressed(padded), PICTURE) < 2
    with pytest.raises(InputError, match="truncated"):
        decode_compressed(SimpleNamespace(format="jpeg", data=data[:-500]))


@pytest.mark.parametrize("side", [7000, 12000, 60000])
def test_the_size_limit_applies_to_the_header(side):
    message = compressed_fields(PICTURE)
    message.data = message.data.replace(struct.pack(">HH", 120, 160), struct.pack(">H", side) * 2)
    with pytest.raises(InputError, match="size limit"):
        decode_compressed(message)


def test_a_small_png_of_a_huge_picture_is_refused():
    message = compressed_fields(np.zeros((7000, 7000), np.uint8), "png", ".png")
    with pytest.raises(InputError, match="size limit"):
        decode_compressed(message)


@pytest.mark.parametrize(
    "format", ["16UC1; compressedDepth", "32FC1; compressedDepth png", "16UC1; png compressed "]
)
def test_compressed_depth_is_refused(format):
    with pytest.raises(InputError, match="depth"):
        decode_compressed(compressed_fields(GREY.astype(np.uint16), format, ".png"))


def test_a_video_codec_is_named():
    with pytest.raises(InputError, match="h264"):
        decode_compressed(SimpleNamespace(format="h264", data=b"\0\0\0\1" * 50))


def test_importing_the_decoder_loads_nothing_heavy():
    code = "import sys, roadseg_ros.io.frames.messages; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "cv2" in loaded and not {"PIL", "rosbags", "numba", "sklearn"} & set(loaded)
