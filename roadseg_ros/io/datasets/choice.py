"""From the classes that a data set names and those that the user asks for, to the ones in use."""

from __future__ import annotations

import colorsys
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import NamedTuple

from roadseg_ros.classes import ROAD_SCENE, UNKNOWN, Classes, Role
from roadseg_ros.errors import InputError
from roadseg_ros.frame.legend import (
    IGNORED,
    UNLABELLED,
    Color,
    Legend,
    Meaning,
    read_mapping,
    read_name_mapping,
)

BACKGROUND_NAME, UNLABELLED_NAME = "background", "unlabelled"
_CATCH_ALLS = (BACKGROUND_NAME, "other")
_SPELLINGS = {"_background_": BACKGROUND_NAME, "__background__": BACKGROUND_NAME}


class Naming(NamedTuple):
    """The classes in use, and what an export's names and its undrawn areas mean."""

    classes: Classes
    meanings: dict[str, Meaning]
    undrawn: Meaning

    @property
    def undrawn_name(self) -> str:
        """What undrawn areas count as, for the user."""
        label = self.undrawn.label
        return UNLABELLED_NAME if label == UNKNOWN else self.classes.names[label]


@dataclass(frozen=True)
class ClassChoice:
    """What the user asked for. `Dataset` explains the fields."""

    classes: Classes | None = None
    mapping: Path | None = None
    drivable: Collection[str] = ()
    undrawn: str | None = None
    may_grow: bool = False

    def settle(self, folder: Path, own: Classes | None) -> tuple[Classes, Legend]:
        """The classes and the legend for label images, whose set may list its `own` classes."""
        classes = self._with_drivable(
            self.classes or (own if own and not self.mapping else ROAD_SCENE)
        )
        if self.mapping:
            return classes, read_mapping(self.mapping, classes, own)
        if own is None:
            return classes, Legend.of(classes)
        _check_known(folder, own.names, classes)
        values = {i: Meaning(classes.names.index(name)) for i, name in enumerate(own.names)}
        colors = dict(zip(own.colors, values.values()))
        return classes, Legend(values | {UNKNOWN: UNLABELLED}, colors, True)

    def settle_names(
        self, folder: Path, exported: Mapping[str, Color | None], undrawn: str
    ) -> Naming:
        """The same for an export that names its classes. `undrawn` is its format's custom."""
        spelled = {name: _spell(folder, name) for name in exported}
        own = {spelled[n]: color for n, color in exported.items() if spelled[n] not in IGNORED}
        classes = self.classes or ROAD_SCENE
        if self.mapping:
            classes = self._with_drivable(classes)
            known = read_name_mapping(self.mapping, classes)
            if strays := [n for n in own if n not in known and n not in classes.names]:
                raise InputError(f"{self.mapping}: no row has the name {strays[0]!r} of {folder}")
        else:
            if self.may_grow or not self.classes:
                classes = _classes_for(own, self.classes)
            classes, known = self._with_drivable(classes), {}
            _check_known(folder, [name for name in own if name != BACKGROUND_NAME], classes)
        known = {name: Meaning(label) for label, name in enumerate(classes.names)} | known
        background = next((known[name] for name in _CATCH_ALLS if name in known), UNLABELLED)
        known.setdefault(BACKGROUND_NAME, background)
        meanings = {name: known.get(spelled[name], UNLABELLED) for name in exported}

        drawn = {meaning.label for meaning in meanings.values()} - {UNKNOWN}
        if len(drawn) < 2 or drawn <= {*classes.drivable, *classes.sky}:
            undrawn = BACKGROUND_NAME  # Nothing else would show where the drivable ground ends.
        is_background = (self.undrawn or undrawn) == BACKGROUND_NAME
        return Naming(classes, meanings, background if is_background else UNLABELLED)

    def _with_drivable(self, classes: Classes) -> Classes:
        return classes.with_drivable(self.drivable) if self.drivable else classes


def _spell(folder: Path, name: str) -> str:
    """A name as classes.csv and --drivable read it."""
    name = " ".join(name.lower().split())
    if not (name and name.isprintable()):
        raise InputError(f"{folder}: the label {name!r} is no name of printable characters")
    return _SPELLINGS.get(name, name)


def _check_known(folder: Path, names: Collection[str], classes: Classes) -> None:
    if not set(names) <= set(classes.names):
        raise InputError(
            f"{folder}: its classes ({', '.join(names)}) are not the ones in use "
            f"({', '.join(classes.names)}); give a mapping"
        )


def _classes_for(own: Mapping[str, Color | None], earlier: Classes | None) -> Classes:
    """`earlier` and the new names. Without any, class 0 is the one for everything else."""
    if not earlier and own.keys() <= set(ROAD_SCENE.names):
        return ROAD_SCENE
    first = next((name for name in _CATCH_ALLS if name in own), BACKGROUND_NAME)
    colors = dict(zip(earlier.names, earlier.colors)) if earlier else {first: ROAD_SCENE.colors[0]}
    usual = dict(zip(ROAD_SCENE.names, ROAD_SCENE.colors))
    if len(own) > UNKNOWN:
        raise InputError(f"a model has at most {UNKNOWN} classes, not {len(own)}; give a mapping")
    for name, color in own.items():
        if name not in colors and name != BACKGROUND_NAME:
            taken = {None, (0, 0, 0), *colors.values()}  # Black shows what is unknown.
            wished = color or usual.get(name)
            colors[name] = wished if wished and wished not in taken else _fresh_color(taken)
    roles = earlier.roles if earlier else ()
    roles += tuple(map(Role.by_default, list(colors)[len(roles) :]))
    return Classes(tuple(colors), tuple(colors.values()), roles)


def _fresh_color(taken: Collection[Color | None]) -> Color:
    return next(color for color in _hues() if color not in taken)


def _hues() -> Iterable[Color]:
    """Bright colours, each a golden angle from the last, starting far from the road scene's."""
    for i in count():
        r, g, b = colorsys.hsv_to_rgb((0.85 + 0.618 * i) % 1, 1 - 0.15 * (i % 3), 255)
        yield round(r), round(g), round(b)
