"""From a camera's frame to the upright picture of the scene, and back."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from roadseg_ros.errors import InputError
from roadseg_ros.frame.mask_file import read_mask
from roadseg_ros.frame.picture import HEIGHT, WIDTH, shrink
from roadseg_ros.settings import ViewSettings
from roadseg_ros.support.limits import check_size


def check_frame(frame: np.ndarray) -> None:
    """Raise InputError unless this is an 8-bit BGR or grey image within the size limit."""
    if not isinstance(frame, np.ndarray):
        raise InputError(f"a frame must be a NumPy array, not {type(frame).__name__}")
    if frame.dtype != np.uint8 or frame.ndim < 2 or frame.shape[2:] not in ((), (1,), (3,)):
        raise InputError(
            f"a frame must be uint8 (height, width, 3) BGR or (height, width) grey, "
            f"not {frame.dtype} {frame.shape}"
        )
    check_size(frame.shape[1], frame.shape[0])
    if frame.shape[:2] == (1, 1):  # A driver's placeholder, which OpenCV 4.5 cannot even resize.
        raise InputError("the frame is a single pixel")


@dataclass(frozen=True)
class Window:
    """The part of a frame that shows the scene, with the masked pixels inside that part."""

    frame_shape: tuple[int, ...]
    area: tuple[slice, slice]
    hidden: np.ndarray | None = None
    hidden_in_picture: np.ndarray | None = None


class View:
    """Applies rotation, crop and mask to frames of any size."""

    def __init__(self, settings: ViewSettings) -> None:
        self._turns = settings.rotation // 90
        upright = [settings.crop_top, settings.crop_right, settings.crop_bottom, settings.crop_left]
        self._crops = upright[self._turns :] + upright[: self._turns]
        self._mask = read_mask(settings.mask) if settings.mask else None
        self._window: Window | None = None

    def window(self, frame: np.ndarray) -> Window:
        """Where the scene is in frames of this one's size."""
        check_frame(frame)
        window = self._window
        if window is None or window.frame_shape != frame.shape[:2]:
            window = self._window = self._find_window(*frame.shape[:2])
        return window

    def picture(self, frame: np.ndarray, window: Window) -> np.ndarray:
        """The scene, small and upright. What is masked takes the mean colour of the rest."""
        bgr = self._upright(shrink(frame[window.area], self._small_size))
        if (hidden := window.hidden_in_picture) is not None:
            mean = np.array(cv2.mean(bgr, ~hidden)[:3], np.uint8)
            cv2.copyTo(np.tile(np.tile(mean, (1, WIDTH, 1)), (HEIGHT, 1, 1)), hidden, bgr)
        return bgr

    def turn_back(self, planes: np.ndarray) -> np.ndarray:
        """Upright (..., rows, columns) planes in the camera's orientation."""
        if not self._turns:
            return planes
        return np.ascontiguousarray(np.rot90(planes, self._turns, axes=(-2, -1)))

    @property
    def _small_size(self) -> tuple[int, int]:
        return (HEIGHT, WIDTH) if self._turns % 2 else (WIDTH, HEIGHT)

    def _upright(self, image: np.ndarray) -> np.ndarray:
        # OpenCV numbers its rotations from a quarter turn clockwise.
        return cv2.rotate(image, self._turns - 1) if self._turns else image

    def _find_window(self, height: int, width: int) -> Window:
        top, right, bottom, left = self._crops
        y, x = int(top * height), int(left * width)
        rows = slice(y, max(height - round(bottom * height), y + 1))
        columns = slice(x, max(width - round(right * width), x + 1))
        if self._mask is None:
            return Window((height, width), (rows, columns))
        shown = cv2.resize(self._mask, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
        dx, dy, w, h = cv2.boundingRect(shown[rows, columns])
        if not w:
            raise InputError("the mask and the crop together hide the whole picture")
        area = (slice(y + dy, y + dy + h), slice(x + dx, x + dx + w))
        hidden = ~shown[area]
        small = cv2.compare(cv2.resize(hidden, self._small_size), np.zeros(1), cv2.CMP_GT)
        return Window((height, width), area, hidden, self._upright(small))


def place(image: np.ndarray, window: Window, fill: int) -> np.ndarray:
    """A result for the window at the frame's size, with `fill` (0 or 255) where it is ignored."""
    if window.hidden is not None:
        (cv2.add if fill else cv2.subtract)(image, window.hidden, image)
    if image.shape == window.frame_shape:
        return image
    whole = np.full(window.frame_shape, fill, np.uint8)
    whole[window.area] = image
    return whole
