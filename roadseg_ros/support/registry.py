"""Where each feature set and learner lives. Only the chosen ones are imported."""

from __future__ import annotations

from importlib import import_module
from typing import Any

FEATURE_SETS = {
    "learned": "features.learned:LearnedFeatures",
    "road": "features.road:RoadFeatures",
    "walsh": "features.walsh:WalshFeatures",
    "color": "features.color:ColorFeatures",
    "patch": "features.patch:PatchFeatures",
    "texton": "features.texton:TextonFeatures",
}
LEARNERS = {
    "forest": "learners.forest:Forest",
    "structured": "learners.structured:StructuredForest",
    "gentleboost": "learners.boosting:GentleBoost",
}


def resolve(table: dict[str, str], name: str) -> Any:
    """The class that one of the tables lists under `name`."""
    module, attribute = table[name].split(":")
    return getattr(import_module(f"roadseg_ros.{module}"), attribute)
