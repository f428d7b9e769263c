"""Rebuild the bundled models from roadseg_ros_DATA: `make models`."""

from __future__ import annotations

import os
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

from roadseg_ros.adaptation.sources.dinov2 import fit_head, load_network
from roadseg_ros.classes import ROAD_SCENE
from roadseg_ros.cli.options import progress
from roadseg_ros.frame.example import Chain
from roadseg_ros.io.datasets.dataset import Dataset
from roadseg_ros.model.model import BUNDLED_FOLDER, Model
from roadseg_ros.settings import TrainSettings
from roadseg_ros.training.fitting import train

SETS = {"general": ("paved-train", "offroad-train"), "offroad": ("offroad-train",)}
CREDIT = {
    "paved-train": "CamVid (Brostow, Fauqueur, Cipolla 2009; SegNet's copy), CC BY-NC 4.0",
    "offroad-train": "Yamaha-CMU Off-Road (Maturana, Chou, Uenoyama, Scherer 2018), CC BY 4.0",
}


def data_folder() -> Path:
    """Where the labelled sets are."""
    return Path(os.environ.get("ROADSEG_DATA") or sys.exit("Set ROADSEG_DATA; see docs/models.md"))


def build(sets: tuple[str, ...], settings: TrainSettings) -> Model:
    """A model of the named sets, with their credit."""
    examples = Chain([Dataset(data_folder() / name) for name in sets])
    fitter = partial(fit_head, load_network(settings.teacher_model)) if settings.teacher else None
    model = train(examples, ROAD_SCENE, settings, progress, fitter)
    return replace(model, notes=model.notes | {"data": [CREDIT[name] for name in sets]})


if __name__ == "__main__":
    for name in sys.argv[1:] or SETS:
        path = BUNDLED_FOLDER / f"{name}.roadseg"
        build(SETS[name], TrainSettings(teacher=True)).save(path)
        print(f"{name}: {path.stat().st_size / 1e6:.2f} MB")
