from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier

from roadseg_ros.errors import ModelError
from roadseg_ros.frame.picture import Picture, shrink
from roadseg_ros.learners.forest import Forest
from roadseg_ros.learners.samples import Samples
from roadseg_ros.learners.tree_growing import LEAF
from roadseg_ros.refine.edge_aware import smooth_votes
from roadseg_ros.settings import LearnerSettings
from roadseg_ros.support.sampling import draw_systematically


def fit(features, labels, n_classes, seed=0, **settings):
    rng = np.random.default_rng(seed)
    samples = Samples(features.astype(np.uint8), labels.astype(np.uint8)[:, None])
    settings = LearnerSettings(**{"samples": max(len(samples), 100)} | settings)
    return Forest.fit(partial(samples.draw, rng=rng), n_classes, settings, rng)


def walk(tree, row):
    node = 0
    while tree.feature[node] != LEAF:
        earlier_splits = np.count_nonzero(tree.feature[:node] != LEAF)
        node = 2 * earlier_splits + 1 + (row[tree.feature[node]] > tree.threshold[node])
    return tree.shares[node] / 255


@pytest.fixture(scope="module")
def digits():
    features, labels = load_digits(return_X_y=True)
    return (15 * features).astype(np.uint8), labels


def test_it_is_as_accurate_as_scikit_learn_on_ten_classes(digits):
    features, labels = digits
    ours = fit(features[::2], labels[::2], 10, trees=64, min_leaf=1)
    theirs = RandomForestClassifier(64, random_state=0).fit(features[::2], labels[::2])
    votes = ours.predict(features[None, 1::2].copy())[:, 0]
    assert (
        np.mean(votes.argmax(0) == labels[1::2]) > theirs.score(features[1::2], labels[1::2]) - 0.01
    )
    assert np.abs(votes.T - theirs.predict_proba(features[1::2])).mean() < 0.025


@given(st.integers(1, 19), st.integers(1, 70), st.integers(1, 300), st.integers(2, 6))
def test_packed_trees_give_what_a_plain_walk_gives(trees, rows, width, n_classes):
    rng = np.random.default_rng(rows)
    features = rng.choice([0, 1, 127, 254, 255], (rows, width)).astype(np.uint8)
    forest = fit(features, rng.integers(n_classes, size=rows), n_classes, trees=trees, depth=5)
    expected = [np.mean([walk(tree, row) for tree in forest.trees], axis=0) for row in features]
    np.testing.assert_allclose(forest.predict(features[None])[:, 0].T, expected, atol=1e-5)
    Forest.from_arrays(forest.to_arrays(), width, n_classes)


def test_features_that_say_nothing_give_the_class_shares():
    forest = fit(np.zeros((400, 3)), np.arange(400) % 4 == 0, 3)
    votes = forest.predict(np.zeros((1, 1, 3), np.uint8)).ravel()
    np.testing.assert_allclose(votes, [0.75, 0.25, 0], atol=0.01)


def test_a_seed_fixes_the_forest(digits):
    first, again, other = (fit(*digits, 10, seed, trees=2).to_arrays() for seed in (1, 1, 2))
    assert all(np.array_equal(first[name], again[name]) for name in first)
    assert not np.array_equal(first["feature"], other["feature"])


def test_a_mixture_has_a_fixed_size_and_follows_the_weights():
    members = [fit(np.zeros((100, 1)), np.full(100, i % 2), 2, trees=8) for i in range(32)]
    mixture = Forest.mix(members, np.tile([3.0, 1.0], 16), np.random.default_rng(0))
    assert len(mixture.trees) == 32
    pair = Forest.mix(members[:2], np.array([0.75, 0.25]), np.random.default_rng(0))
    np.testing.assert_allclose(pair.predict(np.zeros((1, 1, 1), np.uint8)).ravel(), [0.75, 0.25])


def test_dithered_votes_agree_with_the_whole_forest_once_smoothed(general, drive):
    picture = Picture(shrink(drive[0].image))
    forest, features = general.predictor.classifier, general.predictor.features.compute(picture)
    fast, whole = forest.predict_dithered(features), forest.predict(features)
    np.testing.assert_allclose(fast.sum(axis=0), 1, atol=0.01)
    fast, whole = (smooth_votes(votes, picture).argmax(0) for votes in (fast, whole))
    assert np.mean(fast == whole) > 0.99


@given(st.lists(st.floats(0, 100), min_size=1, max_size=20).filter(lambda w: sum(w) > 0.01))
def test_systematic_draws_are_within_one_of_their_due(weights):
    drawn = draw_systematically(np.array(weights), 50, np.random.default_rng(0))
    due = 50 * np.array(weights) / sum(weights)
    assert np.abs(np.bincount(drawn, minlength=len(weights)) - due).max() < 1.001


@pytest.mark.parametrize(
    ("feature", "problem"),
    [
        ([64, LEAF, LEAF], "names no feature"),
        ([0, 0, LEAF], "lacks nodes"),
        ([LEAF, 0, LEAF], "cycle"),
        ([0, *[0, LEAF] * 40, LEAF, LEAF], "deeper"),
        ([], "lacks nodes"),
    ],
)
def test_trees_that_a_kernel_would_trip_on_are_refused(feature, problem):
    arrays = {
        "sizes": np.array([len(feature)], np.uint32),
        "feature": np.array(feature, np.uint16),
        "threshold": np.zeros(len(feature), np.uint8),
        "shares": np.full((len(feature), 3), 85, np.uint8),
    }
    with pytest.raises(ModelError, match=problem):
        Forest.from_arrays(arrays, 64, 3)
