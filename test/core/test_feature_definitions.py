"""Stored models split on these values, so no feature may ever change its meaning.

The pinned values of the sets that release 0.1.0 had were computed by that release.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from roadseg_ros.features.learned import LearnedFeatures
from roadseg_ros.features.network import N_OUTPUTS
from roadseg_ros.frame.picture import Picture
from roadseg_ros.support.registry import FEATURE_SETS, resolve

PINNED = Path(__file__).with_name("feature_definitions.json")


def picture():
    y, x, c = np.indices((240, 320, 3))
    grain = np.random.RandomState(0).randint(0, 1 + y // 8)
    blocks = (y // 50 * 53 + (x + y // 2) // 70 * (31 + 17 * c)) % 110
    return Picture(np.uint8(20 + (240 - y) // 3 + blocks + grain))


def stored_arrays(name):
    random = np.random.RandomState(1)
    if name == "road":  # One tree, which calls what is bright sky, and the rest mostly road.
        tree = {"feature": np.uint16([24, 65535, 65535]), "threshold": np.uint8([130, 0, 0])}
        tree |= {
            "shares": np.uint8([[0, 0, 0], [55, 200, 0], [55, 0, 200]]),
            "sizes": np.uint32([3]),
        }
        return tree | {"roles": np.zeros(256, np.uint8)}
    if name == "patch":
        count = resolve(FEATURE_SETS, name).n_features
        probes = np.uint8(random.randint(0, (7, 25, 25), (count, 2, 3)))
        return {"kinds": np.uint8(np.arange(count) % 4), "probes": probes}
    if name == "texton":
        start = random.randint(-20, 0, (384, 2))
        return {
            "directions": np.float32(random.normal(size=(400, 17))),
            "offsets": np.float32(random.normal(size=400)),
            "pools": np.uint8(random.randint(0, 2, (400, 64))),
            "pool": np.uint8(np.arange(384) % 64),
            "rectangles": np.int16(np.c_[start, start + random.randint(1, 20, (384, 2))]),
        }
    return {}


def mixing_network(planes):
    """Each output is a fixed mix of the inputs, so the inputs are pinned too."""
    mix = np.random.RandomState(2).normal(0, 0.5, (N_OUTPUTS, len(planes)))
    return np.float32(np.tensordot(mix, planes[:, ::2, ::2], 1))


def fingerprint(name):
    """Each feature's mean over a few random places, where a shift shows and rounding hardly."""
    if name == "learned":
        features = LearnedFeatures(mixing_network)
    else:
        features = resolve(FEATURE_SETS, name).from_arrays(stored_arrays(name))
    places = np.random.RandomState(3).randint(0, 60 * 80, 40)
    return features.compute(picture()).reshape(60 * 80, -1)[places].mean(axis=0)


@pytest.mark.parametrize("name", FEATURE_SETS)
def test_each_feature_keeps_its_value(name):
    assert np.abs(fingerprint(name) - json.loads(PINNED.read_text())[name]).max() < 0.4
