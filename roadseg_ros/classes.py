"""The classes that a model tells apart, and what each of them means to a vehicle."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import Enum

import numpy as np

from roadseg_ros.errors import InputError

BACKGROUND, ROAD, SKY, UNKNOWN = 0, 1, 2, 255  # The ids of `ROAD_SCENE`, and of no class.


class Role(str, Enum):
    """What a class means. Code asks for a role, never for a class's name."""

    DRIVABLE = "drivable"
    SKY = "sky"
    OBSTACLE = "obstacle"
    OTHER = "other"

    @classmethod
    def by_default(cls, name: str) -> Role:
        """The role of a class that was given none."""
        return {"road": cls.DRIVABLE, "sky": cls.SKY, "obstacle": cls.OBSTACLE}.get(name, cls.OTHER)


@dataclass(frozen=True)
class Classes:
    """Names, RGB colours and roles; a class's id is its position. Classes may share a role."""

    names: tuple[str, ...]
    colors: tuple[tuple[int, int, int], ...]
    roles: tuple[Role, ...] = ()  # Left out, they follow from the names.

    def __post_init__(self) -> None:
        if not 2 <= len(self.names) <= UNKNOWN:
            raise InputError(f"a model needs 2 to {UNKNOWN} classes, not {len(self.names)}")
        if not all(isinstance(name, str) and name for name in self.names):
            raise InputError(f"every class needs a name: {self.names}")
        if len(set(self.names)) != len(self.names):
            raise InputError(f"class names must differ: {self.names}")
        if len(self.colors) != len(self.names) or not all(
            len(color) == 3 and all(isinstance(v, int) and 0 <= v <= 255 for v in color)
            for color in self.colors
        ):
            raise InputError("every class needs a colour of three integers from 0 to 255")
        roles = self.roles or [Role.by_default(name) for name in self.names]
        if len(roles) != len(self.names) or not all(role in list(Role) for role in roles):
            raise InputError(f"every class needs one of the roles {', '.join(Role)}")
        object.__setattr__(self, "roles", tuple(map(Role, roles)))

    def __len__(self) -> int:
        return len(self.names)

    def ids(self, role: Role) -> list[int]:
        """The classes that have this role."""
        return [i for i, own in enumerate(self.roles) if own is role]

    @property
    def drivable(self) -> list[int]:
        """The classes that the vehicle may drive on."""
        return self.ids(Role.DRIVABLE)

    @property
    def sky(self) -> list[int]:
        """The classes that are sky."""
        return self.ids(Role.SKY)

    @property
    def obstacle_label(self) -> int | None:
        """The class of a thing that stands on the road: an obstacle class, or else the scenery."""
        return next(iter(self.ids(Role.OBSTACLE) + self.ids(Role.OTHER)), None)

    @property
    def scenery_label(self) -> int | None:
        """The class of what lines the road: the first without a role, or else an obstacle class."""
        return next(iter(self.ids(Role.OTHER) + self.ids(Role.OBSTACLE)), None)

    def where(self, role: Role, labels: np.ndarray) -> np.ndarray:
        """Which of these uint8 labels have the role. Unknown has none."""
        table = np.zeros(UNKNOWN + 1, bool)
        table[self.ids(role)] = True
        return table.take(labels)

    def with_drivable(self, names: Collection[str]) -> Classes:
        """The same classes, of which just the named ones are drivable."""
        if strays := [name for name in names if name not in self.names]:
            raise InputError(f"no class is named {strays[0]!r}; there are {', '.join(self.names)}")
        others = (Role.OTHER if role is Role.DRIVABLE else role for role in self.roles)
        roles = (Role.DRIVABLE if n in names else role for n, role in zip(self.names, others))
        return replace(self, roles=tuple(roles))

    def by_role(self) -> dict[str, list[str]]:
        """The names of the classes, under each role that occurs."""
        return {r.value: [self.names[i] for i in self.ids(r)] for r in Role if r in self.roles}


ROAD_SCENE = Classes(("background", "road", "sky"), ((0, 255, 0), (0, 0, 255), (255, 0, 0)))
