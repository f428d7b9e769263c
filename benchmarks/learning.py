"""The forest, the update and `roadseg train` beside scikit-learn and compiled predictors."""

import math
import tempfile
from functools import partial
from unittest import mock

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from benchmarks.command_line import ROADSEG, measure
from benchmarks.drives import feed_sensors
from benchmarks.recorded_drives import RecordedDrive
from benchmarks.timing import once, onnx_session, pictures, side_by_side
from roadseg_ros.adaptation.stream import AdaptiveSegmenter
from roadseg_ros.adaptation.vehicle.sensors import Sensors
from roadseg_ros.frame.picture import Picture, shrink
from roadseg_ros.learners.forest import Forest
from roadseg_ros.learners.tree import Tree
from roadseg_ros.learners.tree_growing import LEAF
from roadseg_ros.model.model import Model
from roadseg_ros.settings import LearnerSettings

# Timed on the machine of docs/performance.md, on the same pictures, which were all that it used.
FIRST_RELEASE = "Release 0.1.0's update, from pictures alone: 0.55 s on the machine above"


def same_shape(settings, samples):
    """scikit-learn's options for a tree of our depth, which tries as many features at a node."""
    return {
        "max_depth": settings.depth,
        "min_samples_split": 2 * settings.min_leaf,
        "max_features": math.ceil(math.sqrt(samples.features.shape[1])),
        "random_state": 0,
    }


def reference(settings, samples):
    """scikit-learn's forest of the same size, each tree on as many samples as ours."""
    forest = RandomForestClassifier(
        settings.trees, max_samples=settings.samples, **same_shape(settings, samples)
    )
    return forest.fit(samples.features, samples.classes)


def convert(estimator):
    """A scikit-learn tree as ours."""
    tree, order = estimator.tree_, [0]
    for node in order:
        if tree.children_left[node] >= 0:
            order += [tree.children_left[node], tree.children_right[node]]
    leaf = tree.children_left[order] < 0
    return Tree(
        np.where(leaf, LEAF, tree.feature[order]).astype(np.uint16),
        np.where(leaf, 0, tree.threshold[order]).astype(np.uint8),
        (255 * tree.value[order, 0]).round().astype(np.uint8),
    )


def rivals(forest, folder):
    """The fastest ways that we know to run a scikit-learn forest on float32 rows."""
    import tl2cgen
    import treelite
    from skl2onnx import to_onnx

    example = np.zeros((1, forest.n_features_in_), np.float32)
    session = onnx_session(to_onnx(forest, example, options={"zipmap": False}).SerializeToString())
    library = f"{folder}/forest.so"
    tl2cgen.export_lib(treelite.sklearn.import_model(forest), "gcc", library, {"parallel_comp": 8})
    compiled = tl2cgen.Predictor(library, nthread=1)
    return {
        "scikit-learn": forest.predict_proba,
        "ONNX Runtime": lambda rows: session.run(None, {"X": rows}),
        "TL2cgen": lambda rows: compiled.predict(tl2cgen.DMatrix(rows)),
    }


def forest_rows(data, model):
    rng, source = np.random.default_rng(0), model.source
    cut = len(source) // 100
    held_out = np.arange(len(source)) // cut % 5 == 0  # Whole stretches of frames.
    train, test = (source.take(np.flatnonzero(part)) for part in (~held_out, held_out))
    settings = LearnerSettings(trees=16, samples=len(train))
    fit = partial(Forest.fit, partial(train.draw, rng=rng), 3, settings, rng)
    fit()
    (ours, our_time), (theirs, their_time) = once(fit), once(reference, settings, train)
    our_error = 100 * np.mean(ours.predict(test.features[None]).argmax(axis=0) != test.classes)
    their_error = 100 - 100 * theirs.score(test.features, test.classes)
    yield (
        f"Forest training, 16 trees on {len(train):,} samples",
        f"scikit-learn's RandomForest: {their_time:.1f} s, {their_error:.1f}% error",
        f"{their_time / our_time:.1f}×, {our_error - their_error:+.1f} points of error",
        "10×, at most +0.5",
    )

    same, features = Forest([convert(tree) for tree in theirs]), model.predictor.features
    grids = [features.compute(Picture(shrink(frame))) for frame in pictures(data, "dashcam", 12)]
    floats = [grid.reshape(-1, grid.shape[2]).astype(np.float32) for grid in grids]
    votes = same.predict(grids[0]).reshape(3, -1).T
    np.testing.assert_allclose(votes, theirs.predict_proba(floats[0]), atol=0.003)
    with tempfile.TemporaryDirectory() as folder:
        times = side_by_side(rivals(theirs, folder), floats)
    our_time = side_by_side({"ours": same.predict}, grids)["ours"]
    beside = ", ".join(f"{name} {1e3 * seconds:.1f} ms" for name, seconds in times.items())
    what = "Forest prediction, the same 16 trees on all 4,800 cells"
    yield what, beside, f"{min(times.values()) / our_time:.1f}× the fastest", "4×"


def time_updates(stream, drive):
    """The seconds of each update on a drive: from its messages and frames to the new model."""
    stream.sensors, spent = Sensors(), 0.0
    for number in range(len(drive)):
        image, messages = drive.image(number), list(drive.sensed(number))
        spent += once(feed_sensors, stream, messages)[1]
        keyframes, locating = once(stream.locate, image, drive.stamp_ns(number))
        spent += locating
        for keyframe in keyframes:
            predictor, learning = once(stream.adapter.learn, keyframe)
            spent += learning
            if predictor is not None:
                yield spent
                spent = 0.0


def update_rows(model):
    for paint, road in (("foliage", "repainted as foliage"), (None, "as it is")):
        stream, drive = AdaptiveSegmenter(model), RecordedDrive("straight", paint)
        # The first pass fills the particles' memories.
        _, seconds = (list(time_updates(stream, drive)) for _ in range(2))
        assert all(state.startswith("in use") for state in stream.sources.values())
        what = f"One update with path and range: 10 keyframes, 16 particles, the road {road}"
        yield what, FIRST_RELEASE, f"{np.mean(seconds):.2f} s", "No slower"

    next(updates := time_updates(stream, drive))  # It began in the last pass.
    with mock.patch.object(Tree, "grow", wraps=Tree.grow) as grow:
        whole = next(updates)
    ours = theirs = 0.0
    for (samples, n_classes, settings, rng), _ in grow.call_args_list:
        ours += once(Tree.grow, samples, n_classes, settings, rng)[1]
        tree = DecisionTreeClassifier(**same_shape(settings, samples))
        theirs += once(tree.fit, samples.features, samples.classes)[1]
    yield (
        f"Growing the {grow.call_count} trees of one such update",
        f"scikit-learn, with the same samples, depth and features tried: {theirs:.1f} s",
        f"{theirs / ours:.0f}× ({ours:.2f} s); {theirs / whole:.0f}× with the rest of the update",
        "",
    )


def train_row(data):
    sets = data / "paved-train", data / "offroad-train"
    with tempfile.TemporaryDirectory() as folder:
        run = measure(*ROADSEG, "train", *sets, "-o", f"{folder}/m")
    measured = f"{run.seconds:.0f} s, {run.megabytes / 1024:.1f} GB"
    return "`roadseg train`, 755 frames", "", measured, "60 s, 2 GB"


def rows(data):
    """(what, beside, measured, target) for each row of the table."""
    model = Model.load()
    yield from forest_rows(data, model)
    yield from update_rows(model)
    yield train_row(data)
