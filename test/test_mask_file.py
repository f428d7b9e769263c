"""Mask files as people make them."""

import cv2
import numpy as np
import pytest
from PIL import Image

from roadseg_ros.demo.scene import Scene, look_at
from roadseg_ros.errors import InputError
from roadseg_ros.frame.mask_file import read_mask


def bonnet(height=360, width=640):
    """255 but for a bonnet, and a mirror in one corner, so that no turn of it is the same."""
    shown = np.full((height, width), 255, np.uint8)
    cv2.ellipse(shown, (width // 2, height), (width * 2 // 5, height // 5), 0, 0, 360, 0, -1)
    shown[: height // 7, : width // 9] = 0
    return shown


def saved(path, pixels, **options):
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)
    return str(path)


@pytest.fixture(scope="module")
def frame():
    return Scene().render(0.0, look_at(0))[0]


@pytest.mark.parametrize("suffix", ["png", "jpg", "webp", "tif"])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_the_exif_orientation_is_followed(tmp_path, suffix, orientation, turns):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = saved(tmp_path / f"m.{suffix}", np.rot90(bonnet(), turns).copy(), exif=exif.tobytes())
    assert np.array_equal(read_mask(path), bonnet())


@pytest.mark.parametrize("mode", ["1", "P", "LA", "RGB", "RGBA"])
def test_a_drawing_in_any_mode(tmp_path, mode):
    path = saved(tmp_path / "m.png", Image.fromarray(bonnet()).convert(mode))
    assert np.array_equal(read_mask(path), bonnet())


def test_a_drawing_in_dark_grey_with_soft_edges(tmp_path):
    soft = cv2.blur(np.maximum(bonnet(), 30), (5, 5))
    assert np.mean(read_mask(saved(tmp_path / "m.jpg", soft)) != bonnet()) < 0.002


def test_a_hole_erased_from_a_frame(tmp_path, frame):
    path = saved(tmp_path / "m.png", np.dstack([frame, bonnet()]))
    assert np.array_equal(read_mask(path), bonnet())


def assert_only_the_paint_is_hidden(tmp_path, frame):
    shown = bonnet(*frame.shape[:2])
    painted = frame & shown[..., None]
    for name, options, limit in (
        ("m.png", {}, 0.001),
        ("m.jpg", {"quality": 95}, 0.01),
        ("m.jpg", {"quality": 60}, 0.01),
    ):
        mask = read_mask(saved(tmp_path / name, painted, **options))
        assert np.mean(mask < shown) < limit, "the scene is hidden"
        assert np.mean(mask > shown) < limit / 5, "the paint is shown"


def test_paint_on_a_frame_hides_no_shadow(tmp_path, frame):
    y, x = np.indices(frame.shape[:2])
    shade = np.clip((np.hypot(x - 450, y - 200) - 4) / 100, 0, 1) ** 2  # Pure black in its middle.
    assert_only_the_paint_is_hidden(tmp_path, (frame * shade[..., None]).astype(np.uint8))


@pytest.mark.parametrize("name", ["dashcam", "paved-dusk", "offroad-mixed", "vehicles-night"])
def test_paint_on_real_frames(tmp_path, data, name):
    frame = cv2.imread(str(min((data / name / "images").iterdir())))
    assert_only_the_paint_is_hidden(tmp_path, frame)


def test_a_frame_whose_paint_cannot_be_found_is_refused(tmp_path, frame):
    with pytest.raises(InputError, match="nothing in this picture is painted"):
        read_mask(saved(tmp_path / "bare.jpg", frame))
    fading = np.clip(np.linspace(2, -0.5, len(frame)), 0, 1)[:, None, None] ** 2
    with pytest.raises(InputError, match="too dark"):
        read_mask(saved(tmp_path / "night.png", (frame * fading).astype(np.uint8)))


def test_a_file_that_cannot_be_a_mask_is_refused_by_name(tmp_path):
    (tmp_path / "text.png").write_text("black")
    torn = tmp_path / "torn.png"
    saved(torn, bonnet())
    torn.write_bytes(torn.read_bytes()[:300])
    for name, cause in (
        (str(tmp_path), "no such file"),
        ("nul\0.png", "no such file"),
        (str(tmp_path / "text.png"), "not an image"),
        (str(torn), "truncated"),
        (saved(tmp_path / "black.png", 0 * bonnet()), "black all over"),
        (saved(tmp_path / "large.png", Image.new("1", (10_000, 10_000))), "size limit"),
    ):
        with pytest.raises(InputError, match=cause) as refusal:
            read_mask(name)
        assert name in str(refusal.value)
