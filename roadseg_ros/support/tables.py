"""CSV tables, as people and spreadsheets save them."""

from __future__ import annotations

import csv
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from roadseg_ros.errors import InputError

_SPELLINGS = {
    "red": "r",
    "green": "g",
    "blue": "b",
    "index": "id",
    "obstacles": "obstacle",
    "roles": "role",
}


@dataclass(frozen=True)
class Row:
    """One line of a table: its cells by column name, in lower case."""

    place: str
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def error(self, problem: str) -> InputError:
        """An error that names the file and the line."""
        return InputError(f"{self.place}: {problem}")

    def integer(self, column: str, highest: int) -> int:
        """The whole number in `column`, from 0 to `highest`."""
        with suppress(ValueError):
            number = float(self[column])
            if number.is_integer() and 0 <= number <= highest:
                return int(number)
        raise self.error(
            f"{column} must be a whole number from 0 to {highest}, not {self[column]!r}"
        )

    def color(self) -> tuple[int, int, int] | None:
        """The columns r, g and b, unless all are empty."""
        if not (self["r"] or self["g"] or self["b"]):
            return None
        return self.integer("r", 255), self.integer("g", 255), self.integer("b", 255)


def _split(lines: list[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """How many lines come before each row, and its cells. A quoted cell may span lines."""
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True)
    before = 0
    for cells in reader:
        yield before, [" ".join(cell.lower().split()) for cell in cells]
        before = reader.line_num


def _find_header(lines: list[str], key: str) -> tuple[int, str] | None:
    for number, line in enumerate(lines):
        for separator in ",;\t|":
            _, cells = next(_split([line], separator))
            if key in cells and len(cells) > 1:
                return number, separator
    return None


def read_table(path: Path, key: str) -> list[Row]:
    """The rows below the header, which is the first line that has the column `key`."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
        lines = ["" if line.lstrip('" ').startswith("#") else line for line in lines]
        found = _find_header(lines, key)
        if found is None:
            raise InputError(f"{path}: no header line with a column {key!r} beside others")
        start, separator = found
        # The empty line at the end comes back as a row, unless a quote swallows it.
        (_, header), *body = split = list(_split([*lines[start:], ""], separator))
        if split[-1][1]:
            raise InputError(f"{path}, line {start + split[-1][0] + 1}: a quote is never closed")
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path}: save it as CSV in UTF-8 ({error})") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    columns = [_SPELLINGS.get(name, name) for name in header]
    if repeated := [name for name in columns if name and columns.count(name) > 1]:
        raise InputError(f"{path}: the column {repeated[0]!r} appears twice")
    rows = []
    for before, cells in body:
        row = Row(f"{path}, line {start + before + 1}", dict(zip(columns, cells)))
        if any(cells[len(columns) :]):
            raise row.error("there are more cells than columns")
        if any(cells) and cells != header:
            rows.append(row)
    if not rows:
        raise InputError(f"{path}: there are no rows below the header")
    return rows
