"""Frames that show no scene. They are published as unknown and never learned from."""

from __future__ import annotations

from roadseg_ros.picture import Picture


def find_problem(picture: Picture) -> str | None:
    """Why nothing can be said of this picture, if that is so."""
    if picture.brightest < 10:
        return "black"
    if picture.darkest > 225:
        return "blown out"
    if picture.brightest - picture.darkest < 6:
        return "covered"
    return None
