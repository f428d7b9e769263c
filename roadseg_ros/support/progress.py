"""How long loops of the core report to whoever shows progress."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

Progress = Callable[[Iterable[Any], str], Iterable[Any]]


def quietly(items: Iterable[Any], description: str) -> Iterable[Any]:
    """Show nothing."""
    return items
