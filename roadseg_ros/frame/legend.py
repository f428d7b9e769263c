"""What the values and colours of a label image mean: classes.csv and mapping files."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeVar

from roadseg_ros.classes import UNKNOWN, Classes, Role
from roadseg_ros.errors import InputError
from roadseg_ros.support.tables import Row, read_table

Color = tuple[int, int, int]
K = TypeVar("K")

IGNORED = ("ignore", "__ignore__", "unlabelled", "unlabeled", "void")
_ANSWERS = {
    **dict.fromkeys(("yes", "y", "true", "1", "x"), True),
    **dict.fromkeys(("no", "n", "false", "0", ""), False),
}


class Meaning(NamedTuple):
    """The class id of a pixel, and whether it is part of an obstacle."""

    label: int
    obstacle: bool = False


UNLABELLED = Meaning(UNKNOWN)


@dataclass
class Legend:
    """The meanings of a data set's label values and colours."""

    values: dict[int, Meaning] = field(default_factory=dict)
    colors: dict[Color, Meaning] = field(default_factory=dict)
    other_colors_unlabelled: bool = False

    @classmethod
    def of(cls, classes: Classes) -> Legend:
        """Labels that hold the ids or the colours of `classes`."""
        values = {label: Meaning(label) for label in range(len(classes))}
        colors = dict(zip(classes.colors, values.values()))
        return cls({**values, UNKNOWN: UNLABELLED}, colors)

    @property
    def marks_obstacles(self) -> bool:
        return any(m.obstacle for m in (*self.values.values(), *self.colors.values()))


def read_classes(path: Path) -> Classes:
    """The classes of a table of name, r, g, b and perhaps role. A class's id is its position."""
    names: list[str] = []
    colors: list[Color] = []
    roles: list[Role] = []
    for row in read_table(path, "name"):
        color = row.color()
        if not (row["name"] and row["name"].isprintable()):
            raise row.error(f"{row['name']!r} is no name of printable characters")
        if color is None:
            raise row.error(f"{row['name']!r} needs a colour in the columns r, g and b")
        if color in colors:
            raise row.error(f"{names[colors.index(color)]!r} already has the colour {color}")
        if row["id"] and row.integer("id", 65535) != len(names):
            raise row.error(f"ids must count up from 0, so {len(names)} here; or use a mapping")
        names.append(row["name"])
        colors.append(color)
        roles.append(_role(row))
    try:
        return Classes(tuple(names), tuple(colors), tuple(roles))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _role(row: Row) -> Role:
    role = row["role"].replace("driveable", "drivable") or Role.by_default(row["name"])
    if role not in list(Role):
        raise row.error(f"role must be one of {', '.join(Role)} or empty, not {row['role']!r}")
    return Role(role)


def read_mapping(path: Path, classes: Classes, own: Classes | None = None) -> Legend:
    """A table that sends a data set's ids, colours or class names (`own`) to `classes`."""
    legend = Legend()
    for row in read_table(path, "class"):
        meaning = _meaning(row, classes)
        value = row.integer("id", 65535) if row["id"] else None
        color = row.color()
        if value is None and color is None:
            if own is None or row["name"] not in own.names:
                raise row.error("give an id, a colour, or a name from the data set's classes.csv")
            value = own.names.index(row["name"])
            color = own.colors[value]
        _enter(legend.values, value, meaning, row)
        _enter(legend.colors, color, meaning, row)
    legend.values.setdefault(UNKNOWN, UNLABELLED)
    # Colours outside a classes.csv stay unlabelled, as long as no class of it was forgotten.
    legend.other_colors_unlabelled = own is not None and set(own.colors) <= set(legend.colors)
    return legend


def read_name_mapping(path: Path, classes: Classes) -> dict[str, Meaning]:
    """The same table for an export, whose classes only their names identify."""
    meanings: dict[str, Meaning] = {}
    for row in read_table(path, "class"):
        _enter(meanings, row["name"] or None, _meaning(row, classes), row)
    return meanings


def _meaning(row: Row, classes: Classes) -> Meaning:
    name = row["class"]
    if name not in classes.names and name not in IGNORED:
        raise row.error(f"class must be one of {', '.join(classes.names)} or ignore, not {name!r}")
    if row["obstacle"] not in _ANSWERS:
        raise row.error(f"obstacle must be yes, no or empty, not {row['obstacle']!r}")
    label = classes.names.index(name) if name in classes.names else UNKNOWN
    if _ANSWERS[row["obstacle"]] and label in classes.drivable:
        raise row.error(f"an obstacle cannot be {name}, which is drivable")
    return Meaning(label, _ANSWERS[row["obstacle"]])


def _enter(table: dict[K, Meaning], key: K | None, meaning: Meaning, row: Row) -> None:
    if key is not None and table.setdefault(key, meaning) != meaning:
        raise row.error(f"an earlier line gives {key} another meaning")
