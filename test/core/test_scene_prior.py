import numpy as np
import pytest

from roadseg_ros.adaptation.observation import Observation
from roadseg_ros.adaptation.sources.scene_prior.geodesic import UNREACHED, geodesic_distances
from roadseg_ros.adaptation.sources.scene_prior.source import ScenePrior
from roadseg_ros.classes import BACKGROUND, ROAD, ROAD_SCENE, SKY, Classes
from roadseg_ros.frame.picture import Picture, at_cells

VERGE, ON_ROAD = np.s_[:, 45:55, :8], np.s_[:, 45:55, 30:50]
ROOF, OPEN_SKY = np.s_[:, 14:18, :16], np.s_[:, :10]


def scene(grounds=(110,) * 4, classes=ROAD_SCENE, earlier=None, valid=True):
    """A road between green verges, under a sky with a dark roof. The votes get both wrong."""
    rng, batch = np.random.default_rng(0), []
    for ground in grounds:
        image, labels = np.full((240, 320, 3), (30, 120, 40)), np.full((240, 320), BACKGROUND)
        image[:80], labels[:80] = (250, 220, 200), SKY
        image[120:, 60:260], labels[120:, 60:260] = ground, ROAD
        image[48:80, :80] = 50
        votes = np.eye(3, dtype=np.float32)[at_cells(labels)].transpose(2, 0, 1).copy()
        votes[:, 30:, :15] = np.reshape([0.45, 0.55, 0], (3, 1, 1))
        votes[:, 12:20, :20] = np.reshape([0.45, 0, 0.55], (3, 1, 1))
        picture = Picture((image + rng.normal(0, 2, image.shape)).clip(0, 255).astype(np.uint8))
        batch.append(Observation(None, picture, np.full((60, 80), valid), None, votes, None))
    votes = np.array([seen.frozen for seen in batch])
    return ScenePrior(classes).evidence(batch, votes, earlier or {}, rng)


def test_distance_grows_across_an_edge_and_finds_the_way_round():
    colors, seeds = np.zeros((3, 20, 20), np.float32), np.zeros((20, 20), bool)
    colors[0, :, 10], seeds[0, 0] = 40, True
    walled = geodesic_distances(colors, seeds)
    assert walled[0, 0] == 0 and walled[0, 9] < 5 and walled[0, 11] > 70
    colors[0, -1] = 0
    assert walled[0, 9] < geodesic_distances(colors, seeds)[0, 11] < 20
    assert (geodesic_distances(colors, np.zeros_like(seeds)) == UNREACHED).all()


def test_the_prior_doubts_a_verge_and_a_roof_that_the_model_accepts():
    log_odds, overturned = np.log(scene().odds), np.log(0.45 / 0.55)
    assert log_odds[:, ROAD][VERGE].max() < overturned < 1 < log_odds[:, ROAD][ON_ROAD].min()
    assert log_odds[:, SKY][ROOF].max() < overturned < 0.5 < log_odds[:, SKY][OPEN_SKY].min()


def test_the_path_is_remembered_only_while_the_ground_stays_the_same():
    steady = scene(earlier=scene().memory)
    assert steady.steadiness == 1 and len(steady.memory["labels"]) == 2 * 8000
    changing = scene([(40, 60, 160), 110, (170, 90, 60), 220], earlier=steady.memory)
    assert changing.steadiness == 0 and not changing.memory


@pytest.mark.parametrize(
    ("names", "judged"),
    [(("other", "road", "wall"), [False, True, False]), (("a", "b", "c"), [False] * 3)],
)
def test_only_drivable_classes_and_sky_are_judged(names, judged):
    log_odds = np.log(scene(classes=Classes(names, ROAD_SCENE.colors)).odds)
    assert log_odds.any(axis=(0, 2, 3)).tolist() == judged


def test_a_batch_with_neither_road_nor_sky_in_view_gives_a_finite_prior():
    assert np.isfinite(np.log(scene(valid=False).odds)).all()
