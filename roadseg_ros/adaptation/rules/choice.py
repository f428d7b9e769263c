"""From the settings to a rule and its sources of labels."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from roadseg_ros.adaptation.particles import Retraining
from roadseg_ros.adaptation.rules.base import Rule
from roadseg_ros.adaptation.rules.guarded import GuardedRule
from roadseg_ros.adaptation.rules.paper import PaperRule
from roadseg_ros.adaptation.sources.base import LabelSource
from roadseg_ros.adaptation.sources.dinov2 import Embed, Teacher, load_network
from roadseg_ros.adaptation.sources.driven_path import DrivenPath
from roadseg_ros.adaptation.sources.histogram import LabelHistogram
from roadseg_ros.adaptation.sources.onnx_teacher import OnnxTeacher
from roadseg_ros.adaptation.sources.range import Range
from roadseg_ros.adaptation.sources.scene_prior import ScenePrior
from roadseg_ros.model.model import Model
from roadseg_ros.settings import AdaptSettings


def choose_rule(
    model: Model, settings: AdaptSettings, load: Callable[[str], Embed] = load_network
) -> Rule:
    """The rule that the settings ask for. `load` gives the teacher's network, if one is wanted."""
    teacher = _teacher(model, settings, load)
    prior = [teacher or LabelHistogram(model)]
    if settings.adapt == "naive":
        return PaperRule(model, prior, particles=1, trust=(0, 0))
    if settings.adapt == "prior":
        return PaperRule(model, prior, particles=1)
    if settings.paper:
        return PaperRule(model, prior, particles=5, threshold=(0.5, 0.9), frames=(0.5, 1))
    sensors = [DrivenPath(model.predictor, settings.track_width), Range(model.classes)]
    sensors = sensors if model.classes.drivable else []
    if teacher is None:
        return GuardedRule(model, [ScenePrior(model.predictor), *sensors], settings.particles)
    # The teacher's labels are good enough to lean on, and to learn from in greater number.
    return GuardedRule(
        model, [teacher, ScenePrior(model.predictor), *sensors], settings.particles,
        batch_samples=6000, tree_samples=40_000, trust=(0.4, 1.0),
        retraining=Retraining(stream_share=(0.7, 0.95), forget=0.08, regrown=0.5),
    )  # fmt: skip


def _teacher(
    model: Model, settings: AdaptSettings, load: Callable[[str], Embed]
) -> LabelSource | None:
    if settings.onnx_teacher:
        return OnnxTeacher(model.classes, settings)
    return Teacher(model, partial(load, settings.teacher_model)) if settings.teacher else None
