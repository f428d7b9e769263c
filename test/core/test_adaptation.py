import sys
from dataclasses import replace

import numpy as np
import pytest

from roadseg_ros.adaptation import particles, pseudo_labels
from roadseg_ros.adaptation.adapter import Adapter
from roadseg_ros.adaptation.guard import find_drift
from roadseg_ros.adaptation.keyframes import KeyframeClock
from roadseg_ros.adaptation.observation import Observation
from roadseg_ros.adaptation.particles import Particle, Retraining
from roadseg_ros.adaptation.rules.choice import choose_rule
from roadseg_ros.adaptation.sources.base import Evidence, LabelSource, Origin
from roadseg_ros.adaptation.state import State
from roadseg_ros.adaptation.stream import AdaptiveSegmenter
from roadseg_ros.classes import BACKGROUND, ROAD, UNKNOWN
from roadseg_ros.errors import InputError, MissingExtraError, ModelError
from roadseg_ros.frame.keyframe import Keyframe
from roadseg_ros.frame.picture import Picture
from roadseg_ros.learners.forest import Forest
from roadseg_ros.learners.tree import Tree
from roadseg_ros.model.model import Model
from roadseg_ros.segmenter import Segmenter
from roadseg_ros.settings import AdaptSettings

QUICK = AdaptSettings(batch=2, particles=3)


@pytest.fixture(scope="module")
def keyframes(general, drive):
    return [Segmenter(general.predictor).keyframe(example.image) for example in drive]


def quick(model, settings=QUICK, **constants):
    rule = replace(choose_rule(model, settings), tree_samples=2000, **constants)
    return Adapter(model, settings, rule)


def always(label):
    shares = 255 * np.eye(3, dtype=np.uint8)[[label]]
    return Forest([Tree(np.array([65535], np.uint16), np.zeros(1, np.uint8), shares)])


def feed(adapter, keyframes):
    return [predictor for predictor in map(adapter.learn, keyframes) if predictor]


def observe(model, keyframe):
    picture = Picture(keyframe.bgr)
    features = model.predictor.features.compute(picture)
    frozen = model.predictor.classifier.predict(features)
    valid = np.ones(frozen.shape[1:], bool)
    return Observation(keyframe, picture, valid, features, frozen, model.prior)


@pytest.mark.parametrize(
    "rule", [{"adapt": "naive"}, {"adapt": "prior"}, {"paper": True}, {}], ids=str
)
def test_each_rule_gives_a_working_model_a_batch(general, drive, keyframes, rule):
    updates = feed(quick(general, replace(QUICK, **rule)), keyframes[:5])
    assert [predictor.generation for predictor in updates] == [1, 2]
    assert updates[-1].classifier is not general.predictor.classifier
    labels = Segmenter(updates[-1]).segment(drive[9].image).labels
    assert np.mean(labels == drive[9].labels) > 0.85


def test_a_seed_makes_a_run_repeatable(general, keyframes):
    first, again, other = (
        feed(quick(general, replace(QUICK, seed=seed)), keyframes[:4])[-1].to_bytes()
        for seed in (1, 1, 2)
    )
    assert first == again != other


def test_a_frame_is_labelled_before_it_is_learned_from(general, drive):
    stream = AdaptiveSegmenter(general, replace(QUICK, batch=1))
    frozen = Segmenter(general.predictor).segment(drive[0].image)
    assert np.array_equal(stream.process(drive[0].image).confidence, frozen.confidence)
    assert stream.segmenter.predictor.generation == 1


def test_a_restored_adapter_goes_on_exactly_as_the_saved_one(general, keyframes):
    saved, restored = quick(general), quick(general)
    feed(saved, keyframes[:4])
    restored.restore(saved.state_bytes())
    assert restored.status.generation == 2
    for adapter in (saved, restored):
        feed(adapter, keyframes[4:6])
    assert restored.state_bytes() == saved.state_bytes()


def test_a_foreign_or_damaged_state_changes_nothing(general, keyframes):
    adapter = quick(general)
    feed(adapter, keyframes[:2])
    state = adapter.state_bytes()
    for data in (quick(Model.load("offroad")).state_bytes(), state[:-1]):
        with pytest.raises(ModelError):
            adapter.restore(data)
    assert adapter.state_bytes() == state


def test_roll_back_reset_and_snapshot(general, drive, keyframes):
    adapter = quick(general)
    first, second = feed(adapter, keyframes[:4])
    snapshot = Model.from_bytes(adapter.snapshot().to_bytes())
    results = [Segmenter(p).segment(drive[9].image) for p in (second, snapshot.predictor)]
    assert np.array_equal(results[0].confidence, results[1].confidence)
    assert not snapshot.predictor.descends_from(general.predictor)
    assert len(feed(quick(snapshot), keyframes[:2])) == 1
    assert adapter.roll_back() is first
    assert adapter.reset() is general.predictor
    with pytest.raises(InputError, match="no earlier model"):
        adapter.roll_back()


def test_memory_is_bounded(general, keyframes, monkeypatch):
    monkeypatch.setattr(particles, "REMEMBERED_BATCHES", 3)
    adapter = quick(general, replace(QUICK, batch=1), retraining=Retraining((0.3, 0.6), 0, 0.5))
    feed(adapter, keyframes)
    state = State.from_bytes(adapter.state_bytes(), general.predictor)
    assert max(len(particle.memory) for particle in state.particles) == 3
    assert len(state.particles) == 3
    assert len(state.source_memory["scene_prior"]["labels"]) == 18_000


def test_nothing_is_learned_while_standing_or_blind(general, keyframes):
    rng, adapter = np.random.default_rng(0), quick(general)
    gains = np.linspace(0.9, 1.1, 20)
    standing = [keyframes[0].bgr * gain + rng.normal(0, 3, (240, 320, 3)) for gain in gains]
    blind = [np.full_like(keyframes[0].bgr, level) for level in (0, 128, 255)]
    pictures = [k.clip(0, 255).astype(np.uint8) for k in standing] + blind
    assert not feed(adapter, [replace(keyframes[0], bgr=bgr) for bgr in pictures])
    assert adapter.status.frames_skipped == 22


def test_masked_cells_are_never_learned_from(general, keyframes):
    masked = [
        replace(keyframe, valid=np.indices((240, 320))[0] < 200) for keyframe in keyframes[:2]
    ]
    adapter = quick(general)
    feed(adapter, masked)
    state = State.from_bytes(adapter.state_bytes(), general.predictor)
    row_feature = 28  # Four times the cell's row.
    assert max(p.memory[0].features[:, row_feature].max() for p in state.particles) < 200


def test_a_keyframe_keeps_its_stamp_and_valid_area_and_a_malformed_one_is_refused(general, drive):
    keyframe = Segmenter(general.predictor).keyframe(drive[0].image, 7)
    keyframe.valid[:9] = False
    again = Keyframe.from_bgra(keyframe.to_bgra(), keyframe.stamp_ns)
    assert np.array_equal(again.bgr, keyframe.bgr) and np.array_equal(again.valid, keyframe.valid)
    assert again.stamp_ns == 7
    with pytest.raises(InputError, match="keyframe"):
        Keyframe.from_bgra(keyframe.bgr)


def test_the_guard_withholds_a_model_that_calls_everything_road(general, keyframes):
    class Reckless(LabelSource):
        name, origin = "reckless", Origin.TEACHER

        def evidence(self, batch, votes, memory, rng):
            odds = np.ones_like(votes)
            odds[:, ROAD] = 1000
            return Evidence(odds)

    retraining = Retraining((0.99, 0.99), 0, 1)
    adapter = quick(general, sources=[Reckless()], trust=(3, 3), retraining=retraining)
    (withheld,) = feed(adapter, keyframes[:2])
    assert adapter.status.guard == "withholding" and "obstacles" in adapter.status.guard_reason
    assert withheld.classifier is general.predictor.classifier
    assert "guard" in adapter.why_unadapted and adapter.snapshot() is general


def test_the_guard_objects_to_a_model_that_contradicts_what_is_sure(general, keyframes):
    frozen, batch, rng = (
        general.predictor,
        [observe(general, keyframes[0])],
        np.random.default_rng(0),
    )
    # It calls no obstacle road, so only the contradiction can give it away.
    roadless = replace(frozen, classifier=always(BACKGROUND))
    objection = find_drift(roadless, frozen, batch, rng)
    assert objection == "the update relabels 100% of what is surely road"
    assert find_drift(frozen, frozen, batch, rng) is None


def test_a_model_that_learned_nothing_is_not_called_adapted(general, keyframes):
    adapter = quick(general)
    feed(adapter, keyframes[:1])
    assert adapter.why_unadapted == "nothing was learned"
    assert "adapted_from" not in adapter.snapshot().notes


def test_the_naive_rule_refuses_a_teacher_that_it_would_ignore():
    with pytest.raises(InputError, match="naive rule"):
        AdaptSettings(adapt="naive", teacher=True)


@pytest.mark.parametrize("paper", [False, True])
def test_weights_favour_a_sound_particle_and_never_underflow(general, keyframes, paper):
    rule = replace(choose_rule(general, AdaptSettings(paper=paper)), sharpness=1e6)
    weights = rule.weigh([Particle(always(ROAD)), rule.frozen], [observe(general, keyframes[0])])
    assert weights.tolist() == [0, 1]


def test_the_papers_rule_doubts_a_label_that_ours_corrects(general, keyframes):
    def everywhere(*values):
        return np.tile(np.array(values, np.float32)[:, None, None], (1, 60, 80))

    seen = replace(observe(general, keyframes[0]), prior=everywhere(0.02, 0.96, 0.02))
    votes = everywhere(0.85, 0.15, 0)
    alone = pseudo_labels.believe_as_in_paper(seen, votes, 0)
    assert (pseudo_labels.accept(seen, alone, 0.8) == BACKGROUND).all()
    doubted = pseudo_labels.believe_as_in_paper(seen, votes, 1)
    assert (pseudo_labels.accept(seen, doubted, 0.8) == UNKNOWN).all()
    corrected = pseudo_labels.believe_posterior(seen, votes, 1, general.classes)
    assert (pseudo_labels.accept(seen, corrected, 0.8) == ROAD).all()


def test_the_papers_balancing_keeps_the_surest_of_each_class():
    labels = np.repeat(np.array([0, 1, UNKNOWN], np.uint8), [20, 5, 3])
    kept = pseudo_labels.keep_most_confident(labels, np.arange(28), 99, np.random.default_rng(0))
    assert kept.tolist() == [16, 17, 18, 19, 21, 22, 23, 24]


def test_keyframes_follow_a_clock_that_jumps_back():
    clock = KeyframeClock(2)
    times = [0, 0.1, 0.499, 0.6, 1.0, 0.2, 0.3]
    assert [t for t in times if clock.due(t)] == [0, 0.499, 1.0, 0.2]


def test_a_missing_teacher_says_what_to_do(general, monkeypatch):
    taught = replace(QUICK, teacher=True)
    with pytest.raises(InputError, match="roadseg train --teacher"):
        Adapter(replace(general, teacher_head={}), taught)
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(MissingExtraError, match="pip install torch transformers"):
        Adapter(general, taught)
