"""Runs a user's segmentation network, whichever of the usual forms its input and output have."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np
import onnxruntime

from roadseg_ros.errors import InputError
from roadseg_ros.frame.picture import COLUMNS, HEIGHT, ROWS, WIDTH

MAX_SIDE, MAX_CLASSES = 4096, 512
_FREE_SIZE = 384, 512  # Rows and columns where the network leaves them open; multiples of 128.
_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(uint8)": np.uint8}
# What is subtracted from each byte, and what it is then divided by.
SCALES = {
    "unit": (0.0, 255.0),
    "signed": (127.5, 127.5),
    "bytes": (0.0, 1.0),
    "imagenet": (np.multiply((0.485, 0.456, 0.406), 255), np.multiply((0.229, 0.224, 0.225), 255)),
}


class OnnxNetwork:
    """Only the first output is read. All that is wrong with the file is an InputError."""

    def __init__(self, path: Path, scale: str, bgr: bool) -> None:
        """`scale` is for the trial run."""
        self._path, self._bgr = path, bgr
        if not path.is_file():
            raise InputError(f"the teacher {path} is missing, or is no file")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # The other cores belong to the segmenter and the robot.
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise self._unsuitable(f"ONNX Runtime cannot load it: {error!s:.300}") from error
        self._read_input()
        scores = self._run(np.full((HEIGHT, WIDTH, 3), 128, np.uint8), scale)
        # A network that gives labels does not say how many it has.
        self.n_classes = max(scores.shape[2], 2) if scores.dtype.kind == "f" else None

    @property
    def takes_floats(self) -> bool:
        """Bytes are never scaled."""
        return self._type is not np.uint8

    def __call__(self, bgr: np.ndarray, scale: str) -> np.ndarray:
        """The probability of each of the network's classes: (classes, ROWS, COLUMNS)."""
        scores = self._run(bgr, scale)
        if scores.dtype.kind != "f":
            if not 0 <= scores.min() <= scores.max() < MAX_CLASSES:
                raise self._unsuitable(f"its labels are not from 0 to {MAX_CLASSES - 1}")
            labels = scores[..., 0]
            return np.array([_cells(labels == k) for k in range(int(labels.max()) + 1)])
        planes = np.array([_cells(plane) for plane in np.moveaxis(scores, 2, 0)])
        are_shares = 0 <= scores.min() <= scores.max() <= 1
        if len(planes) == 1:
            inside = planes[0] if are_shares else (1 + np.tanh(planes[0] / 2)) / 2
            return np.array([1 - inside, inside])
        if not are_shares:
            planes = np.exp(planes - planes.max(axis=0))
        return planes / (planes.sum(axis=0) + 1e-9)

    def _read_input(self) -> None:
        inputs = self._session.get_inputs()
        shape = inputs[0].shape if len(inputs) == 1 else []
        if len(shape) != 4 or 3 not in (shape[1], shape[3]) or inputs[0].type not in _TYPES:
            found = "; ".join(f"{each.type} {each.shape}" for each in inputs) or "nothing"
            raise self._unsuitable(
                "it must take one colour picture, (1, 3, H, W) or (1, H, W, 3) of float32, "
                f"float16 or uint8, not {found:.300}"
            )
        self._name, self._type, self._planar = inputs[0].name, _TYPES[inputs[0].type], shape[1] == 3
        sides = zip(shape[2:] if self._planar else shape[1:3], _FREE_SIZE)
        height, width = (n if isinstance(n, int) and n > 0 else free for n, free in sides)
        if max(height, width) > MAX_SIDE:
            raise self._unsuitable(f"its input is {width}x{height}; the limit is {MAX_SIDE} a side")
        self._size = width, height

    def _run(self, bgr: np.ndarray, scale: str) -> np.ndarray:
        """The first output as (rows, columns, channels)."""
        pixels = cv2.resize(bgr if self._bgr else bgr[..., ::-1], self._size)
        if self.takes_floats:
            offset, spread = SCALES[scale]
            pixels = (pixels - offset) / spread
        pixels = np.ascontiguousarray(
            pixels.transpose(2, 0, 1) if self._planar else pixels, self._type
        )
        try:
            wanted = [self._session.get_outputs()[0].name]
            output = np.asarray(self._session.run(wanted, {self._name: pixels[None]})[0])
        except Exception as error:
            raise self._unsuitable(f"it cannot be run: {error!s:.300}") from error
        scores = output[..., None] if output.ndim == 3 else output
        if output.ndim == 4 and self._planar:
            scores = np.moveaxis(output, 1, 3)
        most = {"f": MAX_CLASSES, "i": 1, "u": 1, "b": 1}.get(scores.dtype.kind, 0)
        fits = scores.ndim == 4 and len(scores) == 1 and 0 < scores.shape[3] <= most
        # A detector's list of boxes has three axes too, but not the shape of the picture.
        if not (fits and min(scores.shape[1:3]) >= 4 and self._has_own_shape(*scores.shape[1:3])):
            raise self._unsuitable(
                f"its first output, {output.dtype} {output.shape}, is no map of scores or labels"
            )
        if not np.isfinite(scores).all():
            raise self._unsuitable("its output is not finite")
        return scores[0]

    def _has_own_shape(self, rows: int, columns: int) -> bool:
        return 0.8 < (columns / rows) / (self._size[0] / self._size[1]) < 1.25

    def _unsuitable(self, why: str) -> InputError:
        return InputError(f"the teacher {self._path} is of no use: {why}")


def _cells(plane: np.ndarray) -> np.ndarray:
    method = cv2.INTER_AREA if plane.shape[0] > ROWS else cv2.INTER_LINEAR
    return cv2.resize(plane.astype(np.float32), (COLUMNS, ROWS), interpolation=method)
