from dataclasses import replace

import numpy as np
import pytest

from roadseg_ros import (
    AdaptiveSegmenter,
    AdaptSettings,
    Classes,
    InputError,
    Model,
    Role,
    TrainSettings,
)
from roadseg_ros.classes import ROAD_SCENE, UNKNOWN
from roadseg_ros.frame.example import Example
from roadseg_ros.frame.view import View
from roadseg_ros.geometry.lens import Lens
from roadseg_ros.geometry.mapper import GroundMapper
from roadseg_ros.geometry.poses import Poses
from roadseg_ros.geometry.settings import FREE, OCCUPIED, GroundSettings
from roadseg_ros.settings import ViewSettings
from roadseg_ros.training.augment import augment
from roadseg_ros.training.fitting import train


def named(*names):
    return Classes(names, ((0, 0, 0),) * len(names))


# The rendered drive's classes under other names and ids, beside a fourth.
OWN, OWN_IDS = named("sky", "verge", "puddle", "lane").with_drivable(["lane"]), np.uint8([1, 3, 0])
LENS, GROUND = Lens(640, 360, 400, 400, 320, 180), GroundSettings(camera_height=1.4)


def occupancy(labels, classes):
    window = View(ViewSettings()).window(labels)
    layout = GroundMapper(GROUND, classes, Poses(), 0).layout(LENS, "camera", 0, window)
    return layout.grid.occupancy(labels, classes).cells


def test_names_give_roles_until_others_are_set():
    classes = named("verge", "road", "sky", "obstacle", "path")
    assert classes.roles == (Role.OTHER, Role.DRIVABLE, Role.SKY, Role.OBSTACLE, Role.OTHER)
    assert (classes.scenery_label, classes.obstacle_label) == (0, 3)
    changed = classes.with_drivable(["path", "verge"])
    assert (changed.drivable, changed.sky, changed.scenery_label) == ([0, 4], [2], 1)
    labels = np.uint8([0, 1, 4, UNKNOWN])
    assert changed.where(Role.DRIVABLE, labels).tolist() == [True, False, True, False]


def test_no_class_stands_in_for_a_missing_role(drive):
    classes = named("background", "trail", "sky")
    model = train(
        drive[:2], classes, TrainSettings(features="road", augment=False, trees=1, samples=500)
    )
    assert not classes.drivable
    assert model.predictor.features.to_arrays()["roles"][:3].tolist() == [0, 0, 2]


def test_a_wrong_name_or_role_is_refused():
    with pytest.raises(InputError, match="no class is named 'lane'; there are background, road"):
        ROAD_SCENE.with_drivable(["lane"])
    with pytest.raises(InputError, match="drivable, sky, obstacle, other"):
        replace(ROAD_SCENE, roles=("drivable", "sky", "ground"))


def test_augmentation_follows_the_roles_whatever_the_names_and_ids(drive):
    frame = Example(drive[0].image[-240:, :320].copy(), drive[0].labels[-240:, :320].copy())
    own = replace(frame, labels=OWN_IDS[frame.labels])
    for seed in range(30):
        standard = augment(frame, ROAD_SCENE, [], np.random.default_rng(seed))
        varied = augment(own, OWN, [], np.random.default_rng(seed))
        assert np.array_equal(varied.image, standard.image)
        assert np.array_equal(varied.labels, OWN_IDS[standard.labels])


def test_own_classes_adapt_and_give_a_grid_as_the_standard_ones_do(drive):
    def adapted_grid(classes, ids):
        examples = [replace(example, labels=ids[example.labels]) for example in drive[:3]]
        model = train(examples, classes, TrainSettings(trees=8, samples=5000))
        stream = AdaptiveSegmenter(
            Model.from_bytes(model.to_bytes()), AdaptSettings(batch=3, particles=2)
        )
        labels = [stream.process(example.image).labels for example in drive[4:11]][-1]
        assert stream.segmenter.classes == classes and stream.adapter.why_unadapted is None
        assert np.mean(labels == ids[drive[10].labels]) > 0.93
        return occupancy(labels, classes)

    standard, own = adapted_grid(ROAD_SCENE, np.uint8([0, 1, 2])), adapted_grid(OWN, OWN_IDS)
    assert (own == FREE).mean() > 0.2 and (own == OCCUPIED).mean() > 0.05
    assert np.mean(own == standard) > 0.93


def test_every_drivable_class_is_free_in_the_grid():
    labels = np.tile(np.repeat(np.uint8([2, 3]), 320), (360, 1))
    assert (occupancy(labels, OWN) == OCCUPIED).any()
    assert not (occupancy(labels, OWN.with_drivable(["lane", "puddle"])) == OCCUPIED).any()
