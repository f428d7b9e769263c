"""Fit a model to labelled pictures: a labelling tool's export, or images/ and labels/."""

from __future__ import annotations

import argparse
import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from roadseg_ros.cli import train_unlabelled
from roadseg_ros.cli.options import add_group, add_undrawn, progress, read_group
from roadseg_ros.errors import InputError, ModelError
from roadseg_ros.settings import PAPER_TRAINING, TrainSettings
from roadseg_ros.support.files import SHEET_ENDING
from roadseg_ros.support.registry import FEATURE_SETS, resolve

if TYPE_CHECKING:
    from roadseg_ros.classes import Classes
    from roadseg_ros.io.datasets.coverage import Coverage
    from roadseg_ros.io.datasets.dataset import Dataset
    from roadseg_ros.model.model import Model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("datasets", nargs="+", type=Path, metavar="DATASET")
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="MODEL")
    parser.add_argument("--classes", type=Path, metavar="CSV", help="your own classes")
    parser.add_argument("--mapping", type=Path, metavar="CSV", help="merges labels into classes")
    add_undrawn(parser)
    parser.add_argument(
        "--drivable",
        type=_names,
        action="extend",
        default=[],
        metavar="NAME[,NAME]",
        help="the only classes to drive on (default: those with that role in classes.csv, or road)",
    )
    parser.add_argument(
        "--from",
        dest="base",
        metavar="MODEL",
        help="keep this model's network, and what it knows of obstacles (default: general)",
    )
    parser.add_argument(
        "--estimate",
        action=argparse.BooleanOptionalAction,
        default=True,
        help=f"score drafts on frames left out, and draw MODEL{SHEET_ENDING}",
    )
    parser.add_argument(
        "--paper",
        action="store_true",
        help="the paper's forest: Walsh-Hadamard features, 10 trees of depth 15, no augmentation",
    )
    add_group(parser, TrainSettings)
    train_unlabelled.add_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from roadseg_ros.adaptation.sources.dinov2 import fit_head, load_network
    from roadseg_ros.cli.train_report import report
    from roadseg_ros.frame.example import Chain
    from roadseg_ros.io.datasets.coverage import Coverage
    from roadseg_ros.training.fitting import train

    settings = read_group(args, TrainSettings)
    if args.paper:
        settings = replace(settings, **PAPER_TRAINING)
    train_unlabelled.check_arguments(args)
    _check_output(args.output)
    base, datasets = _load_base(args.base, settings), _open_datasets(args)
    classes, examples, coverage = datasets[-1].classes, Chain(datasets), Coverage.of(datasets)
    if not (base and args.undrawn == "unlabelled"):  # Then the base model knows what is off it.
        _check_something_is_off_road(classes, coverage)
    print(_describe_roles(classes), *coverage.describe(), sep="\n", flush=True)
    fitter = partial(fit_head, load_network(settings.teacher_model)) if settings.teacher else None
    args.output.parent.mkdir(parents=True, exist_ok=True)
    others = [picture for dataset in datasets for picture in dataset.unlabelled]
    shown, guessed = train_unlabelled.label(args, others, examples, classes, settings, base)
    model = train(examples, classes, settings, progress, fitter, base, guessed)
    if coverage.absent:
        model = replace(model, notes=model.notes | {"classes_without_pixels": coverage.absent})
    _check_output(args.output)  # Training may have taken an hour.
    model.save(args.output)
    sheet = Path(f"{args.output}{SHEET_ENDING}")
    sheet.unlink(missing_ok=True)  # That of the earlier model must not pass for this one's.
    learned = len(classes) - len(coverage.absent)
    print(f"{args.output}: {learned} classes from {len(examples)} frames", flush=True)
    if args.estimate:
        report(model, examples, base, shown, sheet)


def _load_base(name: str | None, settings: TrainSettings) -> Model | None:
    from roadseg_ros.model.model import Model

    if resolve(FEATURE_SETS, settings.features).holds_network:
        return Model.load(name or "general")
    if name:
        raise InputError(f"--from needs --features learned, not {settings.features}")
    return None


def _open_datasets(args: argparse.Namespace) -> list[Dataset]:
    """A later export may bring new classes, so the last data set has them all."""
    from roadseg_ros.io.datasets.dataset import Dataset

    datasets, classes = [], args.classes
    for folder in args.datasets:
        may_grow = not args.classes
        datasets.append(
            Dataset(folder, classes, args.mapping, args.drivable, args.undrawn, may_grow)
        )
        classes = datasets[-1].classes
        print(datasets[-1].describe())
    return datasets


def _names(text: str) -> list[str]:
    """Class names, spelled as classes.csv reads them."""
    names = [" ".join(name.lower().split()) for name in text.split(",") if name.strip()]
    if not names:
        raise argparse.ArgumentTypeError("name at least one class")
    return names


def _check_output(path: Path) -> None:
    """Only an earlier model may be replaced: no table, picture or vehicle's saved state."""
    from roadseg_ros.model.archive import unpacked
    from roadseg_ros.support.limits import MAX_MODEL_BYTES

    if not os.path.lexists(path):
        return
    if path.is_dir():
        raise InputError(f"{path} is a folder; name the model's file")
    refusal = f"{path} exists and is not a model, so it is kept; name another file or delete it"
    if not path.is_file() or path.stat().st_size > MAX_MODEL_BYTES:
        raise InputError(refusal)
    try:
        with unpacked("model", path.read_bytes(), MAX_MODEL_BYTES):
            pass
    except ModelError as error:
        raise InputError(f"{refusal} ({error})") from error


def _check_something_is_off_road(classes: Classes, coverage: Coverage) -> None:
    """Refuse labels from which a model could only learn that all below the sky is drivable."""
    others = [n for i, n in enumerate(classes.names) if i not in classes.drivable + classes.sky]
    if classes.drivable and others and set(others) <= set(coverage.absent):
        raise InputError(
            f"no pixel is labelled {' or '.join(others)}, so the model would call obstacles "
            "drivable; the value 255, black and transparent pixels are unlabelled"
        )


def _describe_roles(classes: Classes) -> str:
    roles = "; ".join(f"{role}: {', '.join(names)}" for role, names in classes.by_role().items())
    if classes.drivable:
        return f"Roles: {roles}"
    return f"Roles: {roles}\nNo class is drivable, so there will be no grid; see --drivable"
