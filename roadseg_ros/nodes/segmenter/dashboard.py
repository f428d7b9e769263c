"""The overlay with the node's diagnostics below it, so that a dead camera looks dead."""

from __future__ import annotations

import textwrap
from functools import lru_cache

import cv2
import numpy as np
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from roadseg_ros import topic_names
from roadseg_ros.classes import Classes
from roadseg_ros.frame.paint import overlay
from roadseg_ros.nodes.support import topics
from roadseg_ros.nodes.support.managed import ManagedNode, Report

_WIDTH, _HEIGHT, _LINE, _LETTERS = 800, 600, 26, 78  # The picture is fitted into the first two.
_MESSAGE_LINES = 3
_OK, _WARNING, _ERROR, _PLAIN = (30, 110, 60), (170, 110, 0), (190, 30, 30), (40, 40, 40)


class Dashboard:
    def __init__(self, node: ManagedNode) -> None:
        self._publisher = node.advertise(Image, topic_names.DASHBOARD)
        self._picture, self._header = np.zeros((_WIDTH * 9 // 16, _WIDTH, 3), np.uint8), Header()
        self._caption = _caption("starting", _WARNING, ("", "", ""))

    @property
    def wanted(self) -> bool:
        return bool(self._publisher.get_subscription_count())

    def show_frame(
        self, header: Header, frame: np.ndarray, labels: np.ndarray, classes: Classes, rotation: int
    ) -> None:
        turns, (height, width) = rotation // 90, labels.shape
        scale = min(np.divide((_WIDTH, _HEIGHT), (height, width) if turns % 2 else (width, height)))
        size = max(round(width * scale), 1), max(round(height * scale), 1)
        small = cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST)
        picture = np.rot90(overlay(cv2.resize(frame, size), small, classes), -turns)
        self._picture, self._header = np.zeros((len(picture), _WIDTH, 3), np.uint8), header
        self._picture[:, (_WIDTH - picture.shape[1]) // 2 :][:, : picture.shape[1]] = picture
        self._publish()

    def show_report(self, report: Report, live: bool) -> None:
        """Unless frames are `live`, the last picture is shown again, grey and dark."""
        color = _ERROR if report.errors else _WARNING if report.warnings else _OK
        message = "; ".join(report.errors + report.warnings) or "ok"
        self._caption = _caption(message, color, _facts(report))
        if not live and self.wanted:
            self._publish(dead=True)

    def _publish(self, dead: bool = False) -> None:
        picture = self._picture
        if dead:
            picture = np.dstack([cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) // 3] * 3)
        image = np.vstack([picture, self._caption])
        self._publisher.publish(topics.image_message(image, "rgb8", self._header))


def _facts(report: Report) -> tuple[str, str, str]:
    values = report.values
    if "adapter" not in values:
        return "", "", ""
    drivable, unfamiliar, relabelled = (
        f"{values[key]:.0%}" if key in values else "?"
        for key in ("drivable_share", "unfamiliar_share", "relabelled_share")
    )
    return (
        f"Camera: {values['camera']}, {values['frame_rate_hz']:.0f} Hz, "
        f"{drivable} drivable, {unfamiliar} unfamiliar",
        f"Adapter: {values['adapter']}, generation {values['model_generation']}, "
        f"{relabelled} relabelled",
        f"Ground: {values['ground']}",
    )


@lru_cache(maxsize=1)
def _caption(message: str, color: tuple[int, int, int], facts: tuple[str, ...]) -> np.ndarray:
    lines = textwrap.wrap(message, _LETTERS, max_lines=_MESSAGE_LINES)
    banner = len(lines)
    lines += [textwrap.shorten(fact, _LETTERS) for fact in facts]
    # Always of one height, or RViz would rescale the picture.
    image = np.full((_LINE * (_MESSAGE_LINES + len(facts)), _WIDTH, 3), _PLAIN, np.uint8)
    image[: _LINE * banner] = color
    for number, line in enumerate(lines):
        text, place = line.encode("ascii", "replace").decode(), (8, _LINE * number + 19)
        cv2.putText(image, text, place, cv2.FONT_HERSHEY_SIMPLEX, 0.58, (255,) * 3, 1, cv2.LINE_AA)
    return image
