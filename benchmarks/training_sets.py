"""The bundled models' training sets, with the labels that they lack filled in by models."""

import cv2
import numpy as np
import torch

from roadseg_ros.adaptation.sources.dinov2 import load_network
from roadseg_ros.classes import BACKGROUND, UNKNOWN
from roadseg_ros.cli.options import progress
from roadseg_ros.frame.example import Example
from roadseg_ros.io.datasets.dataset import Dataset
from roadseg_ros.settings import TrainSettings
from roadseg_ros.training.network import labelling
from roadseg_ros.training.network.lessons import Course

FREE = ("offroad-train", "rural-train", "town-unlabelled")
DETECTED_EVERY = {"town-unlabelled": 1, "rural-train": 5}
WIDEST = 480


def read(folder):
    """A set's frames, no larger than training needs."""
    if folder.name == "town-unlabelled":
        images = [cv2.imread(str(path)) for path in sorted((folder / "images").iterdir())]
        examples = [Example(image, np.full(image.shape[:2], UNKNOWN, np.uint8)) for image in images]
    else:
        examples = Dataset(folder)
    for example in examples:
        height, width = example.labels.shape
        size = min(width, WIDEST), round(height * min(WIDEST / width, 1))
        labels, obstacles = (
            cv2.resize(mask.view(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT)
            for mask in (example.labels, example.obstacle_mask)
        )
        known = folder.name in ("paved-train", "offroad-train")  # The trails have no traffic.
        image = cv2.resize(example.image, size, interpolation=cv2.INTER_AREA)
        example = Example(image, labels, obstacles.view(bool) if known else None)
        yield labelling.label_bonnet(example) if folder.name == "traffic-train" else example


def fit_labellers(frames, tokens):
    """One head for background, road and sky, and one for vehicles and people."""

    def labelled(name, step=1):
        return [(t, e.labels) for t, e in zip(tokens[name][::step], frames[name][::step])]

    detect = labelling.load_detector()
    boxes = [
        (t, detect(e.image))
        for name, step in DETECTED_EVERY.items()
        for t, e in progress(list(zip(tokens[name], frames[name]))[::step], "Detecting")
    ]
    things = boxes + [(t, np.zeros((1, 1), np.uint8)) for t in tokens["offroad-train"][::15]]
    scene = labelled("offroad-train", 2)
    if "paved-train" in frames:
        marked = zip(tokens["paved-train"], frames["paved-train"])
        things += [(t, e.obstacles.view(np.uint8)) for t, e in marked]
        scene += labelled("rural-train", 2) + 3 * labelled("paved-train")
        scene += labelled("traffic-train", 2)
        steps = 1000, 400
    else:
        # The free sets label few vehicles, so the detector's count as background.
        scene += labelled("rural-train")
        scene += [(t, np.uint8(np.where(m == 1, BACKGROUND, UNKNOWN))) for t, m in boxes if 1 in m]
        steps = 600, 300
    torch.manual_seed(0)
    return labelling.Labeller(*zip(*scene), 3, steps[0]), labelling.Labeller(
        *zip(*things), 2, steps[1]
    )


def prepare(data, shares):
    """A course for each set. No set outside `shares` is read."""
    embed = load_network(
        TrainSettings().teacher_model, labelling.TOKEN_ROWS, labelling.TOKEN_COLUMNS
    )
    frames = {name: list(read(data / name)) for name in shares}
    tokens = {
        name: np.array([embed(e.image).astype(np.float16) for e in progress(frames[name], name)])
        for name in shares
    }
    project = labelling.principal_components(np.concatenate([tokens[name] for name in FREE]))
    heads = fit_labellers(frames, tokens)
    return {
        name: Course(
            [labelling.complete(e, t, *heads) for e, t in zip(frames[name], tokens[name])],
            project(tokens[name]),
            share,
        )
        for name, share in shares.items()
    }
