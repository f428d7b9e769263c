"""The update under evidence from sensors, which a source here draws from the rendered truth."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from roadseg_ros import AdaptSettings, Classes, Segmenter
from roadseg_ros.adaptation.adapter import Adapter
from roadseg_ros.adaptation.guard import find_drift
from roadseg_ros.adaptation.measurements import gather_measured
from roadseg_ros.adaptation.observation import Observation
from roadseg_ros.adaptation.particles import Particle
from roadseg_ros.adaptation.rules.choice import choose_rule
from roadseg_ros.adaptation.sources.base import Evidence, LabelSource, Origin
from roadseg_ros.adaptation.sources.scene_prior import ScenePrior
from roadseg_ros.adaptation.state import State
from roadseg_ros.classes import ROAD, ROAD_SCENE
from roadseg_ros.frame.picture import Picture
from roadseg_ros.learners.forest import Forest
from roadseg_ros.learners.tree import Tree

STRIP = np.s_[48:, 38:42]  # Cells just ahead, which are road in every rendered frame.


class Strip(LabelSource):
    name, origin = "strip", Origin.SENSOR

    def evidence(self, batch, votes, memory, rng):
        odds = np.ones_like(votes)
        odds[(slice(None), ROAD, *STRIP)] = 100
        return Evidence(odds)


@pytest.fixture(scope="module")
def roadless(general):
    """The default model, with every vote and every sample of road turned into background."""
    merge = np.uint8([[1, 0, 0], [1, 0, 0], [0, 0, 1]])
    trees = general.predictor.classifier.trees
    forest = Forest(
        [
            Tree(
                t.feature, t.threshold, (t.shares.astype(int) @ merge).clip(0, 255).astype(np.uint8)
            )
            for t in trees
        ]
    )
    source = general.source.take(np.flatnonzero(general.source.classes != ROAD))
    return replace(general, predictor=replace(general.predictor, classifier=forest), source=source)


def observe(model, example, verdict):
    keyframe = Segmenter(model.predictor).keyframe(example.image)
    picture = Picture(keyframe.bgr)
    frozen = model.predictor.classifier.predict(
        features := model.predictor.features.compute(picture)
    )
    seen = Observation(
        keyframe, picture, np.ones((60, 80), bool), features, frozen, np.ones_like(frozen)
    )
    seen.measured[STRIP] = verdict
    return seen


def test_an_obstacle_outweighs_a_path_and_silence_is_no_verdict():
    path, standing = np.ones((2, 1, 3, 1, 4), np.float32)
    path[0, ROAD, 0, :2], standing[0, ROAD, 0, 1:3] = 100, 0.01
    assert gather_measured([path, standing], ROAD_SCENE).tolist() == [[[1, -1, -1, 0]]]
    assert gather_measured([np.ones_like(path)], ROAD_SCENE) is None


def test_a_strip_teaches_the_whole_road_past_the_guard_and_not_the_verge(roadless, drive):
    settings = AdaptSettings(batch=5, particles=4)
    sources = [ScenePrior(roadless.predictor), Strip()]
    adapter = Adapter(roadless, settings, replace(choose_rule(roadless, settings), sources=sources))
    for example in drive[:10]:
        adapter.learn(Segmenter(roadless.predictor).keyframe(example.image))
    assert adapter.status.guard == "ok"
    called = Segmenter(adapter.predictor).segment(drive[13].image).labels == ROAD
    road = drive[13].labels == ROAD
    verge = cv2.dilate(road.view(np.uint8), np.ones((9, 25), np.uint8)) == 0
    assert called[road].mean() > 0.6 and called[verge].mean() < 0.02


@pytest.mark.parametrize(("verdict", "winner"), [(1, 1), (-1, 0)])
def test_the_particle_that_foresaw_the_measurement_wins(general, roadless, drive, verdict, winner):
    particles = [Particle(model.predictor.classifier) for model in (roadless, general)]
    # The base model is the one that the measurement speaks against.
    base = (general, roadless)[winner]
    weights = choose_rule(base, AdaptSettings()).weigh(
        particles, [observe(base, drive[0], verdict)]
    )
    assert weights[winner] > 0.9


def test_the_guard_judges_by_the_measurements(general, roadless, drive):
    def objection(candidate, base, verdict):
        batch, rng = [observe(base, drive[0], verdict)], np.random.default_rng(0)
        return find_drift(candidate.predictor, base.predictor, batch, rng)

    assert "measured obstacles" in objection(general, roadless, -1)
    assert "driven path" in objection(roadless, general, 1)
    assert "surely road" in objection(roadless, general, 0)
    assert objection(roadless, general, -1) is None


def test_a_model_is_left_alone_when_no_source_has_anything_to_say(general, drive):
    unnamed = replace(general.predictor, classes=Classes(("a", "b", "c"), ROAD_SCENE.colors))
    adapter = Adapter(replace(general, predictor=unnamed), AdaptSettings(batch=2))
    for example in drive[:4]:
        adapter.learn(Segmenter(unnamed).keyframe(example.image))
    assert adapter.predictor.classifier is unnamed.classifier
    assert adapter.why_unadapted == "nothing was learned"


def test_an_adapted_model_meets_the_guard_even_when_there_is_nothing_to_learn(
    general, roadless, drive
):
    rule = replace(choose_rule(general, AdaptSettings()), sources=[Strip()])
    state = State(roadless.predictor, (Particle(roadless.predictor.classifier),))
    outcome = rule.update(state, [observe(general, drive[0], 0)], np.random.default_rng(0))
    assert outcome.state.particles == state.particles and "driven path" in outcome.drift
    assert outcome.state.predictor.classifier is general.predictor.classifier
