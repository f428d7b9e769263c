"""The network's training loop."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from roadseg_ros.classes import UNKNOWN
from roadseg_ros.features.network import N_CLASSES, OBSTACLE, SEMANTICS
from roadseg_ros.support.progress import Progress, quietly
from roadseg_ros.training.network.architecture import Network
from roadseg_ros.training.network.lessons import Course, Lesson, Lessons
from roadseg_ros.training.network.muon import Muon

BATCH = 24
_RATE, _DECAY = 0.025, 0.02  # Muon's. Biases, normalisations and the head use Adam.
_ADAM_RATE = 6e-3
_OBSTACLE_WEIGHT = 3.0  # Calling an obstacle road is the worst error.
_OBSTACLE_LOSS, _SEMANTIC_LOSS = 0.3, 0.2  # Beside the loss of the classes.


def _stack(lessons: Sequence[Lesson], part: str) -> Tensor:
    return torch.from_numpy(np.array([getattr(lesson, part) for lesson in lessons]))


def _loss(network: Network, lessons: Sequence[Lesson]) -> Tensor:
    outputs = network(_stack(lessons, "planes").contiguous(memory_format=torch.channels_last))
    labels, obstacles = _stack(lessons, "labels").long(), _stack(lessons, "obstacles").float()

    scores = outputs[:, :N_CLASSES].contiguous()
    scores = functional.interpolate(scores, scale_factor=2, mode="bilinear")
    errors = functional.cross_entropy(scores, labels, ignore_index=UNKNOWN, reduction="none")
    classes = (errors * (1 + (_OBSTACLE_WEIGHT - 1) * obstacles)).mean()

    shares = functional.avg_pool2d(obstacles, 2)
    standing = functional.binary_cross_entropy_with_logits(outputs[:, OBSTACLE], shares)

    # Imitating DINOv2 teaches more than four classes can, and keeps the channels general.
    imitation = functional.avg_pool2d(outputs[:, SEMANTICS], 2)
    places = functional.affine_grid(_stack(lessons, "view"), list(imitation.shape), False)
    wanted = functional.grid_sample(
        _stack(lessons, "semantics"), places, "bilinear", "reflection", False
    )
    holds = functional.avg_pool2d(_stack(lessons, "unchanged").float(), 4) == 1
    semantics = ((imitation - wanted).square().mean(dim=1) * holds).mean()
    return classes + _OBSTACLE_LOSS * standing + _SEMANTIC_LOSS * semantics


def fit_network(
    network: Network,
    courses: Sequence[Course],
    steps: int,
    progress: Progress = quietly,
    top_pace: float = 1.0,
) -> None:
    """Train in place, at a rate that soon reaches `top_pace` of the usual, and falls to nothing."""
    rng = np.random.default_rng(steps)
    network.train().to(memory_format=torch.channels_last)
    kernels = [p for n, p in network.named_parameters() if p.ndim == 4 and not n.startswith("head")]
    others = [p for p in network.parameters() if not any(p is kernel for kernel in kernels)]
    muon, adam = Muon(kernels, _DECAY), torch.optim.Adam(others, betas=(0.9, 0.98), foreach=True)
    lessons = Lessons(courses, rng)
    # Drawing a lesson costs as much as learning it, so each one comes back once, mirrored.
    waiting = deque(lessons.draw() for _ in range(20 * BATCH))
    for step in progress(range(steps), "Training the network"):
        pace = top_pace * min((step + 1) / 60, 1, (1 - step / steps) / 0.8)
        fresh = [lessons.draw() for _ in range(BATCH // 2)]
        waiting.extend(fresh)
        _loss(network, fresh + [waiting.popleft().mirrored() for _ in fresh]).backward()
        muon.step(pace * _RATE)
        adam.param_groups[0]["lr"] = pace * _ADAM_RATE
        adam.step()
        adam.zero_grad()
