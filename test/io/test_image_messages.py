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
from roadseg_ros.frame.picture import Picture
from roadseg_ros.frame.usability import find_problem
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


TEN_BITS = GREY.astype(np.uint16) * 4


@pytest.mark.parametrize("peaks", [(990, 1060), (1000, 4095), (4000, 4200)])
def test_brightness_does_not_flicker_with_a_blinking_light(peaks):
    scaler, levels = BitScaler(), []
    for peak in peaks * 5:
        samples = TEN_BITS.copy()
        samples[10:20, 10:20] = peak
        levels.append(int(scaler(samples)[100, 80]))
    assert max(levels[3:]) - min(levels[3:]) <= 3


@pytest.mark.parametrize("place", [np.s_[60, 80], np.s_[0, 0], np.s_[0], np.s_[:, 40]])
def test_hot_pixels_change_no_others(place):
    scaler, hot, clean = BitScaler(), TEN_BITS.copy(), GREY.copy()
    hot[place], clean[place] = 65535, 255
    assert all(np.array_equal(scaler(hot), clean) for _ in range(3))
    assert np.array_equal(scaler(TEN_BITS), GREY)


@pytest.mark.parametrize("before", [0, 1, 5])
def test_a_garbled_frame_changes_no_other(before):
    scaler = BitScaler()
    for samples in [TEN_BITS] * before + [TEN_BITS * 64]:
        scaler(samples)
    assert np.array_equal(scaler(TEN_BITS), GREY)


def test_a_light_that_is_gone_is_forgotten():
    scaler = BitScaler()
    for samples in [TEN_BITS * 64] * 3 + [TEN_BITS] * 1200:
        frame = scaler(samples)
    assert np.array_equal(frame, GREY)


@pytest.mark.parametrize(("floor", "width"), [(22000, 1020), (7800, 400), (60000, 3000)])
def test_a_narrow_band_of_counts_is_stretched(floor, width):
    clean = cv2.normalize(GREY, None, 0, 255, cv2.NORM_MINMAX)
    samples = (floor + clean * (width / 255)).astype(np.uint16)
    samples[5, 5], samples[100:108, 100:108], clean[100:108, 100:108] = 0, 65535, 255
    frame = BitScaler()(samples)
    assert difference(frame, clean) < 8 and (frame[5, 5], frame[100, 100]) == (0, 255)
    assert find_problem(Picture(cv2.resize(np.dstack([frame] * 3), (320, 240)))) is None


@pytest.mark.parametrize("level", [64, 4096, 22000, 65535])
@pytest.mark.parametrize("noise", [0, 10, 50, 200])
@pytest.mark.parametrize("vignetting", [0, 0.01, 0.05, 0.15])
def test_a_covered_lens_is_not_stretched_into_a_scene(level, noise, vignetting):
    y, x = np.mgrid[-1:1:240j, -1:1:320j]
    shading = 1 - vignetting * (x * x + y * y) / 2
    samples = np.random.default_rng(0).normal(level * shading, min(noise, level / 20), (240, 320))
    frame = BitScaler()(samples.clip(0, 65535).astype(np.uint16))
    assert find_problem(Picture(np.dstack([frame] * 3))) is not None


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
@pytest.mark.parametrize("stored", ["", "{}8"])
def test_a_compressed_mosaic_is_demosaiced(pattern, stored):
    mosaic = np.frombuffer(image_fields(PICTURE, f"{pattern}8").data, np.uint8).reshape(GREY.shape)
    message = compressed_fields(mosaic, f"{pattern}8; jpeg compressed {stored.format(pattern)}")
    assert difference(decode_compressed(message), PICTURE) < 3


@pytest.mark.parametrize("original", ["bayer_rggb8", "bayer_gbrg16"])
def test_a_mosaic_that_was_made_grey_stays_grey(original):
    message = compressed_fields(GREY, f"{original}; jpeg compressed mono8")
    assert difference(decode_compressed(message), GREY) < 1


@pytest.mark.parametrize("encoding", ["yuv422", "yuv422_yuy2", "rgb8", "mono8", "nv12"])
@pytest.mark.parametrize("padded", [False, True])
def test_a_jpeg_under_a_raw_encoding(encoding, padded):
    message, jpeg = image_fields(PICTURE, encoding), compressed_fields(PICTURE).data
    size = len(message.data) if padded else 0
    message.data = array("B", jpeg.ljust(size, b"\0"))
    assert difference(decode_image(message), PICTURE) < 2
    message.data = jpeg[:-900].ljust(size, b"\0")
    with pytest.raises(InputError, match="truncated"):
        decode_image(message)


def test_pixels_that_begin_like_a_jpeg_stay_pixels():
    picture = PICTURE.copy()
    picture[0, 0] = (0xFF, 0xD8, 0xFF)
    assert np.array_equal(decode_image(image_fields(picture)), picture)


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
