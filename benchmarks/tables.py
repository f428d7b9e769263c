"""Markdown tables that a benchmark prints, and keeps current in the docs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A Markdown table."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def write_table(
    page: Path, name: str, header: Sequence[str], rows: Iterable[Sequence[object]]
) -> None:
    """Print the table, and put it between `<!-- table NAME -->` and `<!-- end -->` in the page."""
    table, start = format_table(header, rows), f"<!-- table {name} -->"
    print(f"\n{table}", flush=True)
    before, rest = page.read_text().split(start)
    _, after = rest.split("<!-- end -->", 1)
    page.write_text(f"{before}{start}\n{table}\n<!-- end -->{after}")
