"""Describe a model: its classes, how it was trained, and how far it has adapted."""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator
from typing import Any


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model",
        nargs="?",
        default="general",
        metavar="MODEL",
        help="general (default), offroad or a file",
    )
    parser.add_argument("--json", action="store_true", help="Print JSON")


def run(args: argparse.Namespace) -> None:
    from roadseg_ros.model.model import Model

    facts = Model.load(args.model).describe()
    print(json.dumps(facts, indent=2) if args.json else "\n".join(_lines(facts)))


def _lines(facts: dict[str, Any], indent: str = "") -> Iterator[str]:
    for key, value in facts.items():
        if isinstance(value, dict):
            yield f"{indent}{_text(key)}:"
            yield from _lines(value, indent + "  ")
        else:
            yield f"{indent}{_text(key)}: {_text(value)}"


def _text(value: Any) -> str:
    if isinstance(value, (list, tuple)):
        return ", ".join(map(_text, value))
    # Control characters in a model file's names must not reach the terminal.
    return value if isinstance(value, str) and value.isprintable() else json.dumps(value)
