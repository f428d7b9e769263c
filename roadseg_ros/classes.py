"""The classes that a model tells apart."""

from __future__ import annotations

from dataclasses import dataclass

from roadseg_ros.errors import InputError

BACKGROUND, ROAD, SKY, UNKNOWN = 0, 1, 2, 255


@dataclass(frozen=True)
class Classes:
    """Names and RGB colours; a class's id is its position."""

    names: tuple[str, ...]
    colors: tuple[tuple[int, int, int], ...]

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

    def __len__(self) -> int:
        return len(self.names)

    @property
    def road(self) -> int | None:
        """The id of the class named road, if there is one."""
        return self.names.index("road") if "road" in self.names else None

    @property
    def sky(self) -> int | None:
        """The id of the class named sky, if there is one."""
        return self.names.index("sky") if "sky" in self.names else None


ROAD_SCENE = Classes(("background", "road", "sky"), ((0, 255, 0), (0, 0, 255), (255, 0, 0)))
