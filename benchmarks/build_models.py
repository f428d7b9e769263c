"""Train the networks and rebuild the bundled models from ROADSEG_DATA: `make models`.

The two models are built side by side, a core each. Name one to build only that.
"""

from __future__ import annotations

import os
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from roadseg_ros.adaptation.sources.dinov2 import fit_head, load_network
from roadseg_ros.classes import ROAD_SCENE
from roadseg_ros.cli.options import progress
from roadseg_ros.features.learned import LearnedFeatures
from roadseg_ros.features.network import FrozenNetwork
from roadseg_ros.frame.example import Chain
from roadseg_ros.io.datasets.dataset import Dataset
from roadseg_ros.model.model import BUNDLED_FOLDER, Model
from roadseg_ros.settings import TrainSettings
from roadseg_ros.training.fitting import train
from roadseg_ros.training.network.lessons import Lessons

if TYPE_CHECKING:
    from roadseg_ros.training.network.architecture import Network

# Each set's share of the network's lessons. Those of `offroad` all allow commercial use.
SHARES = {
    "general": {
        "offroad-train": 0.24, "rural-train": 0.1, "town-unlabelled": 0.03, "paved-train": 0.25,
        "traffic-train": 0.38,
    },
    "offroad": {"offroad-train": 0.38, "rural-train": 0.42, "town-unlabelled": 0.2},
}  # fmt: skip
# Each network is trained in two cycles, the second at a lower rate.
STEPS, PACES = {"general": (19_000, 23_000), "offroad": (5500, 6000)}, (1.0, 0.8)
# Background, road and sky. Sky is rare, and would otherwise lose its edges.
# `offroad` has seen few towns, and its network doubts the road in them.
EMPHASIS = {"general": (1.0, 0.9, 3.0), "offroad": (1.0, 1.8, 3.0)}
CREDIT = {
    "paved-train": "CamVid (Brostow, Fauqueur, Cipolla 2009; SegNet's copy), CC BY-NC 4.0",
    "offroad-train": "Yamaha-CMU Off-Road (Maturana, Chou, Uenoyama, Scherer 2018), CC BY 4.0",
    "rural-train": "Road Traversing Knowledge (Rateke, von Wangenheim, Toledo), CC BY 4.0",
    "town-unlabelled": "Drive.ai Sample Dataset, model-labelled, CC BY 4.0",
    "traffic-train": "BDD100K (Yu et al. 2020), model-labelled with TwinLiteNet (Che et al. 2023), "
    "for educational, research and not-for-profit use",
}


def data_folder() -> Path:
    """Where the labelled sets are."""
    return Path(os.environ.get("ROADSEG_DATA") or sys.exit("Set ROADSEG_DATA; see docs/models.md"))


def build(sets: tuple[str, ...], settings: TrainSettings) -> Model:
    """A model of the named sets, as `roadseg train` fits it."""
    examples = Chain([Dataset(data_folder() / name) for name in sets])
    return train(examples, ROAD_SCENE, settings, progress)


def fit_forest(name: str, courses: dict, network: Network) -> Model:
    """The forest and the teacher's head over a trained network, from frames in the same shares."""
    from roadseg_ros.training.network.freezing import freeze

    lessons = Lessons(list(courses.values()), np.random.default_rng(0))
    graph = freeze(network, [lessons.draw().planes for _ in range(200)])
    examples = []
    for course in courses.values():
        count = round(2000 * course.share)
        examples += [course.examples[i * len(course.examples) // count] for i in range(count)]
    settings = TrainSettings(teacher=True, depth=10, balance=0.0)
    fitter = partial(fit_head, load_network(settings.teacher_model))
    features = LearnedFeatures(FrozenNetwork(graph))
    model = train(
        examples, ROAD_SCENE, settings, progress, fitter, features, emphasis=EMPHASIS[name]
    )
    frames = sum(len(course.examples) for course in courses.values())
    return replace(
        model, notes={"training_frames": frames, "data": [CREDIT[s] for s in SHARES[name]]}
    )


def build_bundled(name: str) -> None:
    import torch

    from benchmarks.training_sets import prepare
    from roadseg_ros.training.network.architecture import Network
    from roadseg_ros.training.network.fitting import fit_network

    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    courses = prepare(data_folder(), SHARES[name])
    torch.manual_seed(0)
    network = Network()
    for steps, pace in zip(STEPS[name], PACES):
        fit_network(network, list(courses.values()), steps, progress, pace)
    path = BUNDLED_FOLDER / f"{name}.roadseg"
    fit_forest(name, courses, network).save(path)
    print(f"{name}: {path.stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        list(pool.map(build_bundled, sys.argv[1:] or SHARES))
