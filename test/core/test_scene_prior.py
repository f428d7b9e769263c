from types import SimpleNamespace

import numpy as np
import pytest

from roadseg_ros.adaptation.observation import Observation
from roadseg_ros.adaptation.sources.scene_prior import ScenePrior
from roadseg_ros.classes import BACKGROUND, ROAD, ROAD_SCENE, SKY, Classes
from roadseg_ros.frame.picture import Picture, at_cells

VERGE, ON_ROAD = np.s_[:, 45:55, :8], np.s_[:, 45:55, 30:50]
ROOF, OPEN_SKY = np.s_[:, 14:18, :16], np.s_[:, :10]


NONE = np.zeros((60, 80), bool)


def scene(
    classes=ROAD_SCENE, earlier=None, valid=True, obstacles=NONE, blind=False, path=False, doubt=0
):
    """A road between green verges, under a sky with a dark roof. The votes get both wrong."""
    rng, batch = np.random.default_rng(0), []
    for _ in range(4):
        image, labels = np.full((240, 320, 3), (30, 120, 40)), np.full((240, 320), BACKGROUND)
        image[:80], labels[:80] = (250, 220, 200), SKY
        image[120:, 60:260], labels[120:, 60:260] = 110, BACKGROUND if blind else ROAD
        image[48:80, :80] = 50
        votes = np.eye(3, dtype=np.float32)[at_cells(labels)].transpose(2, 0, 1).copy()
        votes[:, 30:, :15] = np.reshape([1, 0, 0] if blind else [0.45, 0.55, 0], (3, 1, 1))
        votes[:, 12:20, :20] = np.reshape([0.45, 0, 0.55], (3, 1, 1))
        picture = Picture((image + rng.normal(0, 2, image.shape)).clip(0, 255).astype(np.uint8))
        batch.append(Observation(None, picture, np.full((60, 80), valid), None, votes, None))
        batch[-1].measured[35:, 38:42] = path
    base = SimpleNamespace(
        classes=classes, features=SimpleNamespace(find_obstacles=lambda _: obstacles)
    )
    votes = np.array([seen.frozen for seen in batch])
    votes = np.float32((1 - doubt) * votes + doubt / 3)
    return ScenePrior(base).evidence(batch, votes, earlier or {}, rng)


def test_the_prior_doubts_a_verge_and_a_roof_that_the_model_accepts():
    log_odds, overturned = np.log(scene().odds), np.log(0.45 / 0.55)
    assert log_odds[:, ROAD][VERGE].max() < 0 < 0.2 < log_odds[:, ROAD][ON_ROAD].min()
    assert log_odds[:, SKY][ROOF].max() < overturned < 0.5 < log_odds[:, SKY][OPEN_SKY].min()


def test_the_surface_of_three_batches_is_remembered():
    memory, sizes = None, []
    for _ in range(4):
        memory = scene(earlier=memory).memory
        sizes.append(len(memory["labels"]) / 6000)
    assert sizes == [1, 2, 3, 3]


def test_likeness_never_speaks_for_what_may_be_an_obstacle():
    for obstacles in (np.ones((60, 80), bool), None):
        assert scene(obstacles=obstacles).odds[:, ROAD].max() == 1


def test_ground_like_a_missed_path_is_road_and_the_verge_is_not():
    assert scene(blind=True).odds[:, ROAD].max() < 10
    odds = scene(blind=True, path=True).odds[:, ROAD]
    assert (odds[:, 40:55, 20:60] > 50).mean() > 0.8 and odds[VERGE].max() < 2


@pytest.mark.parametrize(
    ("names", "judged"),
    [(("other", "road", "wall"), [False, True, False]), (("a", "b", "c"), [False] * 3)],
)
def test_only_drivable_classes_and_sky_are_judged(names, judged):
    log_odds = np.log(scene(classes=Classes(names, ROAD_SCENE.colors)).odds)
    assert log_odds.any(axis=(0, 2, 3)).tolist() == judged


def test_a_batch_with_neither_road_nor_sky_in_view_gives_a_finite_prior():
    assert np.isfinite(np.log(scene(valid=False).odds)).all()


def test_it_builds_nothing_on_a_model_that_is_unsure_unless_a_sensor_speaks():
    assert (scene(doubt=0.4).odds == 1).all()
    assert scene(doubt=0.4, blind=True, path=True).odds.max() > 50
