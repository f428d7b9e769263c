"""Writes the parameter tables and the commented parameter file from the settings.

In a checkout: python -m roadseg_ros.nodes.reference
"""

from __future__ import annotations

import json
import re
from pathlib import Path

from roadseg_ros.nodes import settings
from roadseg_ros.settings import Spec

_SECTIONS = {
    "both nodes": settings.SHARED,
    "segmenter_node": settings.SEGMENTER,
    "adapter_node": settings.ADAPTER,
}


def generate(checkout: Path) -> dict[Path, str]:
    """What each derived file should hold."""
    page = checkout / "docs" / "nodes.md"
    tables = re.sub(
        r"(<!-- parameters: ([\w ]+) -->\n).*?(<!-- end -->)",
        lambda found: found[1] + _table(_SECTIONS[found[2]]) + found[3],
        page.read_text(encoding="utf-8"),
        flags=re.DOTALL,
    )
    return {page: tables, checkout / "config" / "params.yaml": _parameter_file()}


def _allowed(spec: Spec) -> str:
    if spec.choices is not None:
        return ", ".join(map(str, spec.choices))
    return "" if spec.low is None else f"{spec.low} to {spec.high}"


def _table(specs: list[Spec]) -> str:
    rows = [("Name", "Type", "Default", "Values", "Live", "Meaning"), ("---",) * 6]
    for spec in specs:
        kind, default = type(spec.default).__name__, f"`{json.dumps(spec.default)}`"
        live = "yes" if spec.live else ""
        rows.append((f"`{spec.name}`", kind, default, _allowed(spec), live, spec.description))
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _parameter_file() -> str:
    lines = ["# Every parameter at its default. Edit a copy, and pass it as params_file:=..."]
    # One section for all: rclpy would let a node's own section win over `-p` on the command line.
    lines += ["/**:", "  ros__parameters:"]
    for title, specs in _SECTIONS.items():
        lines += ["", f"    # ---- {title} ----"]
        for spec in specs:
            allowed = f" ({_allowed(spec)})" if _allowed(spec) else ""
            lines.append(f"    # {spec.description}{allowed}")
            lines.append(f"    {spec.name}: {json.dumps(spec.default)}")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    for path, text in generate(Path.cwd()).items():
        path.write_text(text, encoding="utf-8")
