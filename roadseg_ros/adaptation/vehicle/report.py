"""Which sources of labels are in use, in the words of the diagnostics and the command's summary."""

from __future__ import annotations

from collections.abc import Sequence

from roadseg_ros.adaptation.sources.base import LabelSource
from roadseg_ros.adaptation.sources.sensor import SensorSource
from roadseg_ros.adaptation.vehicle.sensors import Sensors

_NOT_ASKED = "not in use: it needs the default rule and a model with a drivable class"


def describe_sources(sources: Sequence[LabelSource], sensors: Sensors) -> dict[str, str]:
    """A sentence for each source, which begins with "in use" or "not in use"."""
    texts = dict.fromkeys(sensors.missing, _NOT_ASKED)
    for source in sources:
        texts[source.name] = "in use"
        if isinstance(source, SensorSource):
            why = sensors.missing[source.name] or (source.silence if source.fell_silent else "")
            if count := source.frames_marked:
                texts[source.name] += f", on {count} keyframes" + (why and f"; just now, {why}")
            else:
                texts[source.name] = f"not in use: {why or 'it waits for its first batch'}"
    return texts
