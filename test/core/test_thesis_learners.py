"""GentleBoost and the structured forest against slow, literal versions of them."""

from functools import partial

import numpy as np
import pytest
from sklearn.tree import DecisionTreeRegressor

from roadseg_ros.errors import ModelError
from roadseg_ros.learners.boosting import GentleBoost
from roadseg_ros.learners.samples import Samples
from roadseg_ros.learners.structured import StructuredForest
from roadseg_ros.learners.tree_growing import LEAF
from roadseg_ros.settings import LearnerSettings

SMALL = LearnerSettings(trees=8, depth=5, samples=3000)


def blocks(seed, shape=(40, 40), noise=45, levels=(70, 125, 180)):
    """Noisy features of a grid of 10x10 blocks in three classes, and its labels."""
    rng = np.random.default_rng(seed)
    y, x = np.indices(shape) // 10
    labels = ((x + y + seed) % 3).astype(np.uint8)
    features = np.take(levels, labels)[..., None] + rng.normal(0, noise, (*shape, 5))
    return features.clip(0, 255).astype(np.uint8), labels


def samples_of(grid, patch=1):
    features, labels = grid
    return Samples.at(features, labels, np.arange(labels.size), patch)


def fit(learner, grid, settings=SMALL, seed=0):
    rng = np.random.default_rng(seed)
    return learner.fit(
        partial(samples_of(grid, learner.label_patch).draw, rng=rng), 3, settings, rng
    )


def error(classifier, grid):
    return np.mean(classifier.predict(grid[0]).argmax(axis=0) != grid[1])


def scores(classifier, features):
    return classifier.scores(features.reshape(-1, 5).T.copy())


def test_gentleboost_matches_rounds_of_scikit_learns_stumps():
    samples, rng = samples_of(blocks(0, (30, 30), 70)), np.random.default_rng(0)
    ours = GentleBoost.fit(lambda _: samples, 3, LearnerSettings(trees=6, depth=2), rng)
    for k, found in enumerate(scores(ours, samples.features)):
        signs, total = np.where(samples.classes == k, 1.0, -1.0), np.zeros(len(samples))
        for _ in range(12):
            stump = DecisionTreeRegressor(max_depth=1, random_state=0)
            stump.fit(samples.features, signs, sample_weight=np.exp(-signs * total))
            total += stump.predict(samples.features)
        assert np.abs(found - total).max() < 1e-3


def test_gentleboost_searching_a_draw_of_the_rows_is_nearly_optimal():
    features, labels = test = blocks(1, (100, 100))
    best = np.mean(np.digitize(features.mean(axis=2), (97.5, 152.5)) != labels)
    settings = LearnerSettings(trees=20, depth=10, samples=10_000)
    boosted = fit(GentleBoost, blocks(0, (100, 100)), settings)
    assert error(boosted, test) < best + 0.12


def test_gentleboost_copes_with_an_absent_class_and_constant_features():
    samples = Samples(np.full((2000, 5), 255, np.uint8), np.ones((2000, 1), np.uint8))
    boosted = GentleBoost.fit(lambda _: samples, 3, LearnerSettings(), np.random.default_rng(0))
    restored = GentleBoost.from_arrays(boosted.to_arrays(), 5, 3)
    assert restored.predict(samples.features[None])[1].min() > 0.99


def test_a_mix_of_boosted_particles_is_their_weighted_mean_at_a_bounded_cost():
    members = [fit(GentleBoost, blocks(seed), seed=seed) for seed in range(6)]
    weights, features = np.arange(6) / 15, blocks(9)[0]
    mixed = GentleBoost.mix(members, weights, np.random.default_rng(0))
    expected = sum(w * scores(member, features) for w, member in zip(weights, members))
    assert np.abs(scores(mixed, features) - expected).max() < 1e-4
    assert len(mixed._tables[0]) <= 3 * 5
    clones = GentleBoost.mix(members[:1] * 64, np.full(64, 1 / 64), np.random.default_rng(0))
    assert len(clones.stumps[0]) <= len(members[0].stumps[0])


@pytest.mark.parametrize("learner", [GentleBoost, StructuredForest])
@pytest.mark.parametrize(("share", "steps"), [(1.0, 1), (0.25, 12)])
def test_refitting_follows_new_data_and_leaves_the_parent_alone(learner, share, steps):
    rng, moved = np.random.default_rng(0), partial(blocks, noise=20, levels=(180, 70, 125))
    parent = child = fit(learner, blocks(0, noise=20))
    before = {name: array.copy() for name, array in parent.to_arrays().items()}
    draw = partial(samples_of(moved(1), learner.label_patch).draw, rng=rng)
    for _ in range(steps):
        child = child.refit(draw, share, SMALL, rng)
    assert error(parent, moved(2)) > 0.8
    assert error(child, moved(2)) < 0.1
    assert all(np.array_equal(parent.to_arrays()[name], before[name]) for name in before)
    size = "values" if learner is GentleBoost else "sizes"
    assert len(child.to_arrays()[size]) == len(before[size])


def leaf_of(tree, row):
    """The leaf's rank among the tree's leaves."""
    node = 0
    while tree.feature[node] != LEAF:
        goes_right = int(row[tree.feature[node]] > tree.threshold[node])
        node = 2 * np.count_nonzero(tree.feature[:node] != LEAF) + 1 + goes_right
    return np.count_nonzero(tree.feature[:node] == LEAF)


def log_probabilities(patches):
    patches = np.array(patches)
    return np.log((patches[:, None] == patches[None]).mean(axis=1)).sum(axis=1)


def test_a_leaf_keeps_its_most_probable_member():
    samples, rng = samples_of(blocks(0, (30, 30)), 7), np.random.default_rng(0)
    tree = StructuredForest.grow_tree(lambda _: samples, 3, SMALL, rng)
    leaves = np.array([leaf_of(tree, row) for row in samples.features])
    assert len(tree.patches) > 10
    for leaf, patch in enumerate(tree.patches):
        members = samples.labels[leaves == leaf]
        likelihoods = log_probabilities(members)
        assert likelihoods[(members == patch).all(axis=1)][0] > likelihoods.max() - 1e-3


def test_the_trees_agree_on_a_patch_and_overlapping_patches_vote():
    forest = fit(StructuredForest, blocks(0), LearnerSettings(trees=11, depth=6, samples=1000))
    features = blocks(1)[0][4:16, 5:20].copy()
    votes, ties = np.zeros((3, 18, 21)), np.zeros((18, 21))
    for y, x in np.ndindex(12, 15):
        patches = np.array([tree.patches[leaf_of(tree, features[y, x])] for tree in forest.trees])
        likelihoods = log_probabilities(patches)
        best = patches[likelihoods > likelihoods.max() - 1e-3].reshape(-1, 7, 7)
        votes[:, y : y + 7, x : x + 7] += best[0] == np.arange(3)[:, None, None]
        ties[y : y + 7, x : x + 7] += (best != best[0]).any(axis=0)
    votes, ties = votes[:, 3:-3, 3:-3], ties[3:-3, 3:-3]
    assert ties.mean() < 1
    assert (np.abs(forest.predict(features) * votes.sum(axis=0) - votes) <= ties + 1e-3).all()


def test_dithered_structured_votes_are_nearly_as_good():
    forest = fit(StructuredForest, blocks(0), LearnerSettings(trees=32, depth=6, samples=1000))
    features, labels = test = blocks(1)
    dithered = np.mean(forest.predict_dithered(features).argmax(axis=0) != labels)
    assert dithered < error(forest, test) + 0.03


@pytest.mark.parametrize(
    ("learner", "name", "value"),
    [
        (GentleBoost, "target", 3),
        (GentleBoost, "feature", 5),
        (GentleBoost, "values", np.inf),
        (GentleBoost, "values", 3e38),
        (StructuredForest, "patches", 3),
        (StructuredForest, "feature", 5),
    ],
)
def test_values_out_of_range_are_refused(learner, name, value):
    arrays = {key: array.copy() for key, array in fit(learner, blocks(0)).to_arrays().items()}
    arrays[name][0] = value
    with pytest.raises(ModelError):
        learner.from_arrays(arrays, 5, 3)
