"""Completing the training sets' labels with models: DINOv2 under a small head, and DETR.

Every label that is added here comes from the sets that are passed in, and from those two networks,
so a model of freely licensed sets owes nothing to the others.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn import functional

from roadseg_ros.classes import BACKGROUND, ROAD, UNKNOWN
from roadseg_ros.features.network import N_SEMANTICS
from roadseg_ros.frame.example import Example
from roadseg_ros.frame.picture import COLUMNS, ROWS, Picture, shrink
from roadseg_ros.refine.edge_aware import smooth_votes
from roadseg_ros.refine.upsample import decide, upsample_labels

TOKEN_ROWS, TOKEN_COLUMNS = ROWS // 4, COLUMNS // 4

_DETECTOR = "facebook/detr-resnet-50"
_DETECTED = ("person", "bicycle", "car", "motorcycle", "bus", "truck")
_SURE = 0.8  # Of the head, for a label to be added.


def load_detector() -> Callable[[np.ndarray], np.ndarray]:
    """From a frame to a mask: 1 amid a box of a vehicle or person, 0 outside, else UNKNOWN."""
    from transformers import pipeline

    detect = pipeline("object-detection", _DETECTOR, device="cpu")
    detect.image_processor.do_resize = False

    def boxes(bgr: np.ndarray) -> np.ndarray:
        from PIL import Image

        mask = np.zeros((360, 480), np.uint8)
        picture = Image.fromarray(cv2.resize(bgr, mask.shape[::-1])[..., ::-1])
        found = [f for f in detect(picture, threshold=0.5) if f["label"] in _DETECTED]
        for thing in found:
            left, top, right, bottom = thing["box"].values()
            cv2.rectangle(mask, (left, top), (right, bottom), (UNKNOWN,), -1)
        for thing in (f for f in found if f["score"] > 0.9):
            left, top, right, bottom = thing["box"].values()
            centre, size = ((left + right) / 2, (top + bottom) / 2), (right - left, bottom - top)
            cv2.ellipse(mask, (centre, size, 0), (1,), -1)
        return mask

    return boxes


def _on_cells(mask: np.ndarray) -> np.ndarray:
    return cv2.resize(mask, (COLUMNS, ROWS), interpolation=cv2.INTER_NEAREST_EXACT)


def _as_planes(tokens: np.ndarray) -> torch.Tensor:
    return torch.tensor(tokens).float().unflatten(1, (TOKEN_ROWS, -1)).permute(0, 3, 1, 2)


class Labeller:
    """A head over DINOv2's tokens (frames, patches, width) that labels 4x4 cells of each patch."""

    def __init__(
        self, tokens: Sequence[np.ndarray], masks: Sequence[np.ndarray], classes: int, steps: int
    ) -> None:
        self._head = nn.Sequential(
            nn.Dropout2d(0.1), nn.Conv2d(tokens[0].shape[-1], 64, 1), nn.GELU(),
            nn.Conv2d(64, 64, 3, padding=1, padding_mode="replicate"), nn.GELU(),
            nn.Conv2d(64, 16 * classes, 1), nn.PixelShuffle(4),
        )  # fmt: skip
        labels = torch.tensor(np.array([_on_cells(mask) for mask in masks]))
        optimiser = torch.optim.AdamW(self._head.parameters(), weight_decay=0.1)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, steps, pct_start=0.1)
        for rows in np.random.default_rng(0).integers(len(tokens), size=(steps, 12)):
            scores = self._head(_as_planes(np.array([tokens[i] for i in rows])))
            functional.cross_entropy(scores, labels[rows].long(), ignore_index=UNKNOWN).backward()
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
        self._head.eval()

    @torch.no_grad()
    def label(self, tokens: np.ndarray, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Labels of the frame's size, fitted to its edges, and where the head is sure of them."""
        picture = Picture(shrink(image))
        votes = self._head(_as_planes(tokens[None]))[0].softmax(0).contiguous().numpy()
        votes = smooth_votes(votes, picture)
        cells, sureness = decide(votes)
        sure = cv2.resize(sureness, image.shape[1::-1]) > 255 * _SURE
        return upsample_labels(votes, cells, picture.grey_cells, image), sure


def label_bonnet(example: Example) -> Example:
    """On a dashcam, what is unlabelled below a wide road's last row is the vehicle itself."""
    labels = example.labels.copy()
    wide = np.flatnonzero((labels == ROAD).mean(axis=1) > 0.25)
    if len(wide):
        last = np.flatnonzero((labels == ROAD).any(axis=1))[-1]
        below = labels[last + len(labels) // 50 :]
        below[below == UNKNOWN] = BACKGROUND
    return Example(example.image, labels, example.obstacles, example.name)


def complete(example: Example, tokens: np.ndarray, scene: Labeller, things: Labeller) -> Example:
    """Mark the obstacles if they are not known, and label what is unlabelled and beyond doubt."""
    if example.obstacles is not None:
        return example
    guess, sure = scene.label(tokens, example.image)
    obstacles = (things.label(tokens, example.image)[0] == 1) & (example.labels != ROAD)
    labels = np.where((example.labels == UNKNOWN) & sure, guess, example.labels)
    obstacles &= labels != ROAD
    labels[obstacles] = BACKGROUND
    return Example(example.image, labels, obstacles, example.name)


def principal_components(tokens: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """From tokens to (frames, N_SEMANTICS, rows, columns), along the main axes of these ones."""
    sample = tokens.reshape(-1, tokens.shape[-1])[::7].astype(np.float32)
    variances, axes = np.linalg.eigh(np.cov(sample.T))
    variances, axes = variances[::-1][:N_SEMANTICS], axes[:, ::-1][:, :N_SEMANTICS]
    basis, mean = (axes / np.sqrt(variances)).astype(np.float32), sample.mean(axis=0)
    return lambda some: _as_planes(np.array([(t - mean) @ basis for t in some])).numpy()
