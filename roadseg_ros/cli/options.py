"""What the subcommands share: options made from settings groups, and progress bars."""

from __future__ import annotations

import argparse
from collections.abc import Collection, Iterable
from typing import Any, TypeVar

from roadseg_ros.settings import Group, describe

G = TypeVar("G", bound=Group)
T = TypeVar("T")


def add_group(
    parser: argparse.ArgumentParser, group: type[Group], skip: Collection[str] = ()
) -> None:
    """Add an option for each setting not named in `skip`: crop_top becomes --crop-top."""
    section = parser.add_argument_group((group.__doc__ or "").partition("\n")[0].rstrip("."))
    for spec in describe(group):
        if spec.name in skip:
            continue
        notes = [] if spec.low is None else [f"{spec.low} to {spec.high}"]
        options: dict[str, Any]
        if isinstance(spec.default, bool):
            options = {"action": argparse.BooleanOptionalAction if spec.default else "store_true"}
        else:
            options = {"type": type(spec.default), "choices": spec.choices}
            if spec.low is not None:
                options["metavar"] = "N" if isinstance(spec.default, int) else "X"
            if spec.default != "":
                notes.append(f"default: {spec.default}")
        text = spec.description + (f" ({'; '.join(notes)})" if notes else "")
        flag = "--" + spec.name.replace("_", "-")
        section.add_argument(flag, default=spec.default, help=text.replace("%", "%%"), **options)


def add_undrawn(parser: argparse.ArgumentParser) -> None:
    """Add the option of the commands that read a labelling tool's export."""
    parser.add_argument(
        "--undrawn",
        choices=("background", "unlabelled"),
        help="what an export's areas without a shape are (default: unlabelled in LabelMe and "
        "CVAT XML, else background)",
    )


def read_group(args: argparse.Namespace, group: type[G]) -> G:
    """The settings that `args` holds; skipped ones keep their defaults."""
    return group(**{s.name: getattr(args, s.name, s.default) for s in describe(group)})


def progress(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    """`items`, with a progress bar if standard error is a terminal."""
    from tqdm import tqdm

    return tqdm(items, desc=description, total=total, disable=None, leave=False)
