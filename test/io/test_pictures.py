import re
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps
from recordings import street

from roadseg_ros.errors import InputError
from roadseg_ros.io.frames import torn_jpeg
from roadseg_ros.io.frames.messages import decode_compressed
from roadseg_ros.io.frames.pictures import decode_picture, read_picture

PICTURE = street(0, 163, 125)
END = b"\xff\xd9"
KINDS = {
    "plain": [],
    "optimised": [cv2.IMWRITE_JPEG_OPTIMIZE, 1],
    "restarts": [cv2.IMWRITE_JPEG_RST_INTERVAL, 5],
    "progressive": [cv2.IMWRITE_JPEG_PROGRESSIVE, 1],
    "progressive restarts": [cv2.IMWRITE_JPEG_PROGRESSIVE, 1, cv2.IMWRITE_JPEG_RST_INTERVAL, 5],
}


def jpeg(kind, picture=PICTURE):
    return cv2.imencode(".jpg", picture, KINDS[kind])[1].tobytes()


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_picture_is_turned_as_a_viewer_turns_it(tmp_path, suffix, orientation):
    stored, path = Image.fromarray(PICTURE[:, :100, ::-1]), tmp_path / f"a{suffix}"
    exif = stored.getexif()
    exif[0x0112] = orientation
    stored.save(path, exif=exif)
    shown = np.asarray(ImageOps.exif_transpose(stored))[..., ::-1]
    frame = read_picture(path)
    assert frame.shape == shown.shape and np.abs(frame.astype(int) - shown).mean() < 3


def test_a_broken_exif_tag_is_ignored(tmp_path):
    path = tmp_path / "a.webp"
    Image.fromarray(PICTURE[..., ::-1]).save(path, exif=b"Exif\0\0nonsense", lossless=True)
    assert np.array_equal(read_picture(path), PICTURE)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("picture", [PICTURE, PICTURE[..., 0]], ids=["colour", "grey"])
@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_a_jpeg_that_ends_early_is_refused(tmp_path, kind, picture, share):
    data = jpeg(kind, picture)
    start = data.index(b"\xff\xda") + 14
    length = re.search(b"\xff[\xc4\xd9]", data[start:]).start()
    data = data[: start + int(share * length)].rstrip(b"\xff") + END
    (tmp_path / "a.jpg").write_bytes(data)
    with pytest.raises(InputError, match=r"a\.jpg: .*torn"):
        read_picture(tmp_path / "a.jpg")
    with pytest.raises(InputError, match="torn"):
        decode_compressed(SimpleNamespace(format="jpeg", data=data))


@pytest.mark.parametrize("kind", ["plain", "optimised", "restarts"])
@pytest.mark.parametrize("lost", [200, 700, 1400])
def test_a_jpeg_that_lost_a_packet_is_refused(kind, lost):
    data = jpeg(kind)
    with pytest.raises(InputError, match="torn"):
        decode_picture(data[:900] + data[900 + lost :])


@pytest.mark.parametrize("lost", [1, 2, 8])
def test_a_jpeg_that_lost_whole_restart_intervals_is_refused(lost):
    data = jpeg("restarts")
    marks = [found.start() for found in re.finditer(b"\xff[\xd0-\xd7]", data)]
    with pytest.raises(InputError, match="torn"):
        decode_picture(data[: marks[3]] + data[marks[3 + lost] :])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("top", [0, 60])
@pytest.mark.parametrize("spare", [b"", b"\0\0\0", b"\xff\xff"])
def test_a_scene_that_is_mid_grey_is_not_torn(kind, top, spare):
    picture = PICTURE.copy()
    picture[top:] = 128
    data = re.sub(b"(?=\xff[\xd0-\xd7\xd9])", spare, jpeg(kind, picture))
    assert cv2.absdiff(decode_picture(data), picture).mean() < 2


@pytest.mark.parametrize("kind", ["plain", "optimised", "restarts"])
def test_an_ordinary_jpeg_is_decoded_once(kind, monkeypatch):
    monkeypatch.delattr(torn_jpeg, "_thumbnail")
    assert cv2.absdiff(decode_picture(jpeg(kind)), PICTURE).mean() < 2
