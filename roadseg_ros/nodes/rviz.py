"""The view that the launch files open in RViz."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import yaml

from roadseg_ros.settings import MountSettings


def find_grid_frame(files: Sequence[str], node: str) -> str:
    """What parameter files set for the node of this full name. The last word wins."""
    frame = MountSettings().grid_frame
    for file in files:
        try:
            tree = yaml.safe_load(Path(file).read_bytes())
        except yaml.YAMLError:  # The node itself says what is wrong, and stops the launch.
            continue
        for pattern, values in _sections(tree, []):
            if _matches(pattern, node.strip("/").split("/")):
                frame = str(values.get("grid_frame", frame))
    return frame


def write_view(shipped: Path, fixed_frame: str, copy: Path) -> None:
    """RViz offers to save over the file that it opened, and its Map display ignores `-f`."""
    view = yaml.safe_load(shipped.read_bytes())
    view["Visualization Manager"]["Global Options"]["Fixed Frame"] = fixed_frame.lstrip("/")
    copy.write_text(yaml.safe_dump(view), encoding="utf-8")


def _sections(tree: Any, path: list[str]) -> Iterator[tuple[list[str], dict[str, Any]]]:
    for key, value in tree.items() if isinstance(tree, dict) else ():
        if key == "ros__parameters" and isinstance(value, dict):
            yield path, value
        else:
            yield from _sections(value, [*path, *filter(None, str(key).split("/"))])


def _matches(pattern: list[str], name: list[str]) -> bool:
    if pattern[:1] == ["**"]:
        return any(_matches(pattern[1:], name[i:]) for i in range(len(name) + 1))
    if not (pattern and name):
        return pattern == name
    return fnmatchcase(name[0], pattern[0]) and _matches(pattern[1:], name[1:])
