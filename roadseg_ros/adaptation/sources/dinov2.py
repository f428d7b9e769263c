"""The teacher: a frozen DINOv2 under a linear head.

PyTorch and transformers are imported only once a teacher is asked for.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np

from roadseg_ros.adaptation.observation import Observation, normalised
from roadseg_ros.adaptation.sources.base import Evidence, LabelSource, Origin
from roadseg_ros.classes import UNKNOWN, Classes, Role
from roadseg_ros.errors import InputError, MissingExtraError
from roadseg_ros.frame.example import Example
from roadseg_ros.frame.picture import COLUMNS, ROWS, Picture
from roadseg_ros.model.model import Model
from roadseg_ros.refine.edge_aware import smooth_votes
from roadseg_ros.support.arrays import Arrays, checked
from roadseg_ros.support.progress import Progress, quietly

Embed = Callable[[np.ndarray], np.ndarray]  # From a BGR picture to (patches, width) tokens.

_PATCH_ROWS, _PATCH_COLUMNS, _PATCH_PIXELS = 21, 28, 14
_SPLIT = 3  # The head labels 3x3 parts of each patch: a token knows where its edges lie.
_IMAGENET_MEAN, _IMAGENET_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_STEPS, _DECAY = 800, 1e-2
_OBSTACLE_WEIGHT = 1.5
# The head and the particles both weigh classes evenly, and each lets the smaller classes spread.
# Done twice, that would push road and sky over their edges, so the evidence leans the other way.
_ODDS = {Role.DRIVABLE: 1.0, Role.SKY: 0.5, Role.OBSTACLE: 1.8, Role.OTHER: 1.8}


def load_network(name: str, rows: int = _PATCH_ROWS, columns: int = _PATCH_COLUMNS) -> Embed:
    """DINOv2, by its name on Hugging Face or from a folder, on a GPU if there is one."""
    try:
        import torch
        from transformers import Dinov2Model
    except ImportError as error:
        raise MissingExtraError(
            "the teacher needs PyTorch and transformers: pip install torch transformers "
            "or, in a ROS workspace, roadseg setup torch transformers "
            f"(docs/install.md has the small, CPU-only install); {error.__cause__ or error}"
        ) from error
    try:
        network = Dinov2Model.from_pretrained(str(Path(name).expanduser()), use_safetensors=True)
    except (OSError, ValueError) as error:
        raise InputError(
            f"the teacher {name!r} is neither a folder that holds DINOv2 nor a model that can be "
            f"downloaded; for a vehicle that is offline, see docs/teacher.md ({error})"
        ) from error
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.set_num_threads(1)  # The other cores belong to the segmenter and the robot.
    # A folder may hold 16-bit weights, with which a CPU is several times slower.
    torch.nn.Module.to(network.eval(), device, torch.float32)
    size = (columns * _PATCH_PIXELS, rows * _PATCH_PIXELS)

    def embed(bgr: np.ndarray) -> np.ndarray:
        way = cv2.INTER_AREA if bgr.shape[1] > size[0] else cv2.INTER_CUBIC
        rgb = cv2.resize(bgr, size, interpolation=way)[..., ::-1] / 255
        pixels = torch.tensor((rgb - _IMAGENET_MEAN) / _IMAGENET_SPREAD, device=device).float()
        with torch.inference_mode():
            return network(pixels.permute(2, 0, 1)[None]).last_hidden_state[0, 1:].cpu().numpy()

    return embed


class Teacher(LabelSource):
    """Gives class probabilities for a picture's cells, from the head that the model carries."""

    name, origin = "teacher", Origin.TEACHER

    def __init__(self, model: Model, load: Callable[[], Embed]) -> None:
        if not model.teacher_head:
            raise InputError("this model has no head for the teacher: use roadseg train --teacher")
        outputs = len(model.classes) * _SPLIT**2
        self._weights = checked(model.teacher_head, "weights", np.float32, outputs, None)
        self._bias = checked(model.teacher_head, "bias", np.float32, outputs)
        self._embed = load()
        self._odds = np.reshape([_ODDS[role] for role in model.classes.roles], (-1, 1, 1))

    def evidence(
        self, batch: Sequence[Observation], votes: np.ndarray, memory: Arrays,
        rng: np.random.Generator,
    ) -> Evidence:  # fmt: skip
        odds = [normalised(self.votes(seen.picture) * self._odds) for seen in batch]
        return Evidence(np.array(odds))

    def votes(self, picture: Picture) -> np.ndarray:
        """Class probabilities: (classes, ROWS, COLUMNS)."""
        tokens = self._embed(picture.bgr)
        if tokens.shape[1] != self._weights.shape[1]:
            raise InputError("the model's head was fitted on another teacher than this one")
        scores = self._weights @ tokens.T + self._bias[:, None]
        scores = scores.reshape(-1, _SPLIT, _SPLIT, _PATCH_ROWS, _PATCH_COLUMNS)
        scores = scores.transpose(0, 3, 1, 4, 2).reshape(len(scores), _PATCH_ROWS * _SPLIT, -1)
        scores = np.array([cv2.resize(plane, (COLUMNS, ROWS)) for plane in scores])
        votes = normalised(np.exp(scores - scores.max(axis=0))) + np.float32(0.003)
        return smooth_votes(normalised(votes), picture)


def _by_patch(image: np.ndarray) -> np.ndarray:
    """A label image as (patches, parts of a patch)."""
    size = (_PATCH_COLUMNS * _SPLIT, _PATCH_ROWS * _SPLIT)
    parts = cv2.resize(image.astype(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT)
    parts = parts.reshape(_PATCH_ROWS, _SPLIT, _PATCH_COLUMNS, _SPLIT).transpose(0, 2, 1, 3)
    return parts.reshape(-1, _SPLIT**2)


def fit_head(
    embed: Embed, examples: Sequence[Example], classes: Classes, progress: Progress = quietly
) -> Arrays:
    """Class-balanced logistic regression from each token to the labels of its patch."""
    import torch

    tokens = torch.cat([torch.tensor(embed(e.image)) for e in progress(examples, "Teacher")])
    labels = np.concatenate([_by_patch(e.labels) for e in examples])
    marked = np.concatenate([_by_patch(e.obstacle_mask) for e in examples])
    shares = np.bincount(labels.ravel(), minlength=UNKNOWN + 1) / labels.size
    weights = np.where(marked, _OBSTACLE_WEIGHT, 1) / (len(classes) * shares.clip(0.002)[labels])
    targets, importance = torch.tensor(labels).long(), torch.tensor(weights).float()

    head = torch.nn.Linear(tokens.shape[1], len(classes) * _SPLIT**2)
    torch.nn.init.zeros_(head.weight)
    torch.nn.init.zeros_(head.bias)
    optimizer = torch.optim.Adam(head.parameters(), 4e-3, weight_decay=_DECAY)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, _STEPS)
    for rows in torch.tensor(np.random.default_rng(0).integers(len(tokens), size=(_STEPS, 1024))):
        scores = head(tokens[rows]).view(len(rows), len(classes), -1)
        losses = torch.nn.functional.cross_entropy(
            scores, targets[rows], ignore_index=UNKNOWN, reduction="none"
        )
        optimizer.zero_grad()
        (losses * importance[rows]).mean().backward()
        optimizer.step()
        schedule.step()
    return {"weights": head.weight.detach().numpy(), "bias": head.bias.detach().numpy()}
