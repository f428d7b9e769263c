"""Frame -> picture -> features -> ensemble -> refinement -> labels."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from roadseg_ros.classes import UNKNOWN, Classes
from roadseg_ros.frame.keyframe import Keyframe
from roadseg_ros.frame.picture import HEIGHT, WIDTH, Picture, halve
from roadseg_ros.frame.view import View, Window, place
from roadseg_ros.model.model import Model
from roadseg_ros.model.predictor import Predictor
from roadseg_ros.refine.dense_crf import dense_crf
from roadseg_ros.refine.edge_aware import smooth_votes
from roadseg_ros.refine.temporal import Steadier
from roadseg_ros.refine.upsample import (
    calibrate,
    decide,
    stretch,
    upsample_confidence,
    upsample_labels,
)
from roadseg_ros.settings import SegmentSettings, ViewSettings


@dataclass(frozen=True)
class Segmentation:
    """uint8 images of the frame's size, and why the frame is all unknown, if it is.

    `obstacles` is a coarse bool grid over `Segmenter.window`, of what looks like a vehicle or a
    person. It is None if the model's features cannot tell.
    """

    labels: np.ndarray
    confidence: np.ndarray
    problem: str | None = None
    obstacles: np.ndarray | None = None


class Segmenter:
    """Labels frames with a predictor that can be swapped between any two of them."""

    def __init__(
        self,
        predictor: Predictor,
        settings: SegmentSettings | None = None,
        view: ViewSettings | None = None,
    ) -> None:
        self.predictor = predictor
        self.settings = settings or SegmentSettings()
        self._view = View(view or ViewSettings())
        self._steadier = Steadier()
        self._helper = ThreadPoolExecutor(1) if self.settings.threads > 1 else None

    @classmethod
    def load(
        cls,
        model: str | Path = "general",
        settings: SegmentSettings | None = None,
        view: ViewSettings | None = None,
    ) -> Segmenter:
        """A segmenter for a bundled model or a model file."""
        return cls(Model.load(model).predictor, settings, view)

    @property
    def classes(self) -> Classes:
        """What the labels mean."""
        return self.predictor.classes

    def segment(self, frame: np.ndarray) -> Segmentation:
        """Label a uint8 BGR or grey frame. Raises InputError for anything else."""
        return self._segment(frame, Steadier())

    def segment_next(self, frame: np.ndarray) -> Segmentation:
        """The same for a camera's frames in order: labels do not flicker where nothing changes."""
        return self._segment(frame, self._steadier)

    def _segment(self, frame: np.ndarray, steadier: Steadier) -> Segmentation:
        window = self._view.window(frame)
        picture = Picture(self._view.picture(frame, window))
        predictor = self.predictor  # Another thread may swap it meanwhile.
        seen = predictor.describe(picture)
        if seen.problem:
            steadier.forget()
            unknown = np.full(window.frame_shape, UNKNOWN, np.uint8)
            return Segmentation(unknown, np.zeros_like(unknown), seen.problem)
        probabilities, greys = map(
            self._view.turn_back, self._classify(predictor, picture, seen.features, steadier)
        )
        labels, confidence = self._label_pixels(probabilities, greys, frame[window.area])
        if seen.covered is not None:
            _hide(self._view.turn_back(seen.covered), labels, confidence)
        if (obstacles := predictor.features.find_obstacles(seen.features)) is not None:
            obstacles = self._view.turn_back(obstacles)
        labels, confidence = place(labels, window, UNKNOWN), place(confidence, window, 0)
        return Segmentation(labels, confidence, None, obstacles)

    def _classify(
        self, predictor: Predictor, picture: Picture, features: np.ndarray, steadier: Steadier
    ) -> tuple[np.ndarray, np.ndarray]:
        """Refined class probabilities, and the grey values of the same grid."""
        if self.settings.refine == "edge":
            votes = predictor.classifier.predict_dithered(features)
            votes = smooth_votes(votes, picture)
            steadier.steady(votes, picture)
            return votes, picture.grey_cells
        votes = predictor.classifier.predict(features)
        if self.settings.refine == "crf":
            return dense_crf(votes, picture), halve(picture.grey)
        # Even grey gives the upsampling no edge to follow.
        return votes, np.zeros_like(picture.grey_cells)

    def _label_pixels(
        self, probabilities: np.ndarray, greys: np.ndarray, frame: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Labels and confidence for each pixel of `frame`, from probabilities on a grid over it."""
        labels, sureness = decide(probabilities)
        if (calibration := self.predictor.calibration) is not None:
            calibrate(sureness, labels, calibration)
        confidence = partial(upsample_confidence, sureness, *frame.shape[:2])
        result = self._helper.submit(confidence).result if self._helper else confidence
        return upsample_labels(probabilities, labels, greys, frame), result()

    def window(self, frame: np.ndarray) -> Window:
        """The part of the frame that its picture shows."""
        return self._view.window(frame)

    def keyframe(self, frame: np.ndarray, stamp_ns: int | None = None) -> Keyframe:
        """What the adapter learns from."""
        window = self._view.window(frame)
        hidden = window.hidden_in_picture
        valid = np.ones((HEIGHT, WIDTH), bool) if hidden is None else hidden == 0
        return Keyframe(self._view.picture(frame, window), valid, stamp_ns)

    def swap(self, predictor: Predictor) -> None:
        """Use a descendant of the same base model from the next frame on."""
        self.predictor.check_relative(predictor)
        self.predictor = predictor
        self._steadier.forget()

    def warm_up(self) -> None:
        """Compile or load every kernel, so that the first frame is as fast as the others."""
        frame = np.random.default_rng(0).integers(0, 100, (HEIGHT, WIDTH, 3), np.uint8)
        frame[: HEIGHT // 2] += 150
        picture = Picture(frame)
        features = self.predictor.describe(picture).features
        steadier = Steadier()
        for _ in range(2):  # The second frame is blended with the first.
            self._label_pixels(*self._classify(self.predictor, picture, features, steadier), frame)


def _hide(cells: np.ndarray, labels: np.ndarray, confidence: np.ndarray) -> None:
    """Make the pixels of these cells unknown. Works in place."""
    hidden = stretch(cells * np.uint8(UNKNOWN), *labels.shape)
    cv2.add(labels, hidden, labels)
    cv2.subtract(confidence, hidden, confidence)
