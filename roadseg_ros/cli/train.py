"""Fit a model to folders of labelled pictures, each with images/ and labels/."""

from __future__ import annotations

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

from roadseg_ros.cli.options import add_group, progress, read_group
from roadseg_ros.errors import InputError
from roadseg_ros.settings import PAPER_TRAINING, TrainSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("datasets", nargs="+", type=Path, metavar="DATASET")
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="MODEL")
    parser.add_argument("--classes", type=Path, metavar="CSV", help="your own classes")
    parser.add_argument("--mapping", type=Path, metavar="CSV", help="merges labels into classes")
    parser.add_argument(
        "--paper",
        action="store_true",
        help="the paper's forest: Walsh-Hadamard features, 10 trees of depth 15, no augmentation",
    )
    add_group(parser, TrainSettings)


def run(args: argparse.Namespace) -> None:
    from roadseg_ros.adaptation.sources.dinov2 import fit_head, load_network
    from roadseg_ros.frame.example import Chain
    from roadseg_ros.io.datasets.dataset import Dataset
    from roadseg_ros.training.fitting import train

    settings = read_group(args, TrainSettings)
    if args.paper:
        settings = replace(settings, **PAPER_TRAINING)
    if args.output.is_dir():
        raise InputError(f"{args.output} is a folder; name the model's file")
    first = Dataset(args.datasets[0], args.classes, args.mapping)
    others = [Dataset(folder, first.classes, args.mapping) for folder in args.datasets[1:]]
    examples = Chain([first, *others])
    fitter = partial(fit_head, load_network(settings.teacher_model)) if settings.teacher else None
    args.output.parent.mkdir(parents=True, exist_ok=True)
    train(examples, first.classes, settings, progress, fitter).save(args.output)
    print(f"{args.output}: {len(first.classes)} classes from {len(examples)} frames")
