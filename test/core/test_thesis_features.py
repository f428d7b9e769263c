"""Colour, patch and texton features against slow, literal versions of them."""

import cv2
import numpy as np
import pytest
from recordings import street
from scipy import ndimage
from scipy.spatial.distance import cdist

from roadseg_ros.classes import ROAD_SCENE
from roadseg_ros.errors import ModelError
from roadseg_ros.features.color import ColorFeatures
from roadseg_ros.features.patch import PatchFeatures, channels
from roadseg_ros.features.texton import TextonFeatures
from roadseg_ros.features.texton_map import SCALE, Textons, filter_responses, k_means
from roadseg_ros.frame.example import Example
from roadseg_ros.frame.picture import Picture

CELLS = [(0, 0), (0, 79), (59, 0), (59, 79), (30, 41), (2, 70), (45, 3)]


def mottled(seed):
    noise = np.random.default_rng(seed).integers(0, 256, (30, 40, 3), np.uint8)
    return cv2.addWeighted(street(seed, 320, 240), 0.7, cv2.resize(noise, (320, 240)), 0.3, 0)


def fit(kind, images):
    labels = np.zeros((240, 320), np.uint8)
    labels[:96], labels[200:, 100:220], labels[96:100] = 2, 1, 255
    examples = [Example(image, labels) for image in images]
    return kind.fit(examples, ROAD_SCENE, np.random.default_rng(0))


@pytest.fixture(scope="module")
def fitted():
    return {kind: fit(kind, map(mottled, range(3))) for kind in (PatchFeatures, TextonFeatures)}


@pytest.mark.parametrize(
    ("bgr", "lab"),
    [((0, 0, 255), (53.2, 80.1, 67.2)), ((255, 0, 0), (32.3, 79.2, -107.9)), (255, (100, 0, 0))],
)
def test_color_is_cielab(bgr, lab):
    features = ColorFeatures().compute(Picture(np.full((240, 320, 3), bgr, np.uint8)))
    assert features.shape == (60, 80, 3)
    assert np.abs(features - (np.array([0, 128, 128]) + np.multiply(lab, (2.55, 1, 1)))).max() < 1


def test_patch_features_are_their_four_formulas(fitted):
    image, bank = mottled(7), fitted[PatchFeatures].to_arrays()
    features, planes = fitted[PatchFeatures].compute(Picture(image)), channels(image)
    assert set(bank["kinds"]) == {0, 1, 2, 3}
    for row, column in CELLS:
        for f, probes in enumerate(bank["probes"].tolist()):
            a, b = (
                int(
                    planes[c][
                        np.clip(4 * row + y - 10, 0, 239), np.clip(4 * column + x - 10, 0, 319)
                    ]
                )
                for c, y, x in probes
            )
            expected = (a, np.clip(a - b + 128, 0, 255), (a + b) / 2, abs(a - b))[bank["kinds"][f]]
            assert abs(int(features[row, column, f]) - expected) <= 0.5


def test_the_filter_bank_matches_scipy():
    image = mottled(1)
    lab = np.moveaxis(cv2.cvtColor(image, cv2.COLOR_BGR2Lab).astype(float), 2, 0)

    def blur(channel, k):
        return ndimage.gaussian_filter(lab[channel], SCALE * k, mode="mirror")

    expected = [blur(channel, k) for channel in range(3) for k in (1, 2, 4)]
    expected += [2 * np.gradient(blur(0, k), axis=axis) for k in (2, 4) for axis in (1, 0)]
    expected += [ndimage.laplace(blur(0, k)) for k in (1, 2, 4, 8)]
    error = filter_responses(image) - np.array(expected)[:, ::2, ::2]
    assert np.abs(error[:, 1:, 1:]).max() < 0.05


def test_a_texton_is_the_nearest_centre_of_the_standardised_responses():
    responses = filter_responses(mottled(2)).reshape(17, -1)[:, 5::9].T
    textons = Textons.cluster(responses, np.random.default_rng(1))
    standard = (responses - responses.mean(axis=0)) / (responses.std(axis=0) + np.float32(0.01))
    distances = cdist(standard, k_means(standard, 400, np.random.default_rng(1))[0])
    found = distances[np.arange(len(responses)), textons.assign(responses.T)]
    assert (found - distances.min(axis=1)).max() < 0.01


def test_a_filter_is_a_pools_share_of_a_rectangle_with_zero_outside(fitted):
    image, features = mottled(8), fitted[TextonFeatures]
    bank, computed = features.to_arrays(), features.compute(Picture(image))
    textons = features.textons.assign(filter_responses(image))
    for f, (top, left, bottom, right) in enumerate(bank["rectangles"].tolist()):
        weights = np.pad(bank["pools"][textons, bank["pool"][f]] / 255, 80)
        for row, column in CELLS:
            y, x = 40 + row, 40 + column
            share = weights[2 * (y + top) : 2 * (y + bottom), 2 * (x + left) : 2 * (x + right)]
            assert (computed[row, column, f] / 255) ** 2 == pytest.approx(share.mean(), abs=0.007)


def test_textons_fit_to_a_single_plain_grey_frame():
    features = fit(TextonFeatures, [np.full((240, 320, 3), 90, np.uint8)])
    restored = TextonFeatures.from_arrays(features.to_arrays())
    assert restored.compute(Picture(mottled(0))).any()


@pytest.mark.parametrize(
    ("kind", "name", "index", "value"),
    [
        (PatchFeatures, "kinds", 0, 4),
        (PatchFeatures, "probes", (3, 1, 0), 7),
        (PatchFeatures, "probes", (3, 0, 2), 25),
        (TextonFeatures, "pool", 5, 64),
        (TextonFeatures, "rectangles", 0, (-31, 0, 1, 1)),
        (TextonFeatures, "rectangles", 0, (0, 0, 1, 41)),
        (TextonFeatures, "rectangles", 0, (0, 3, 1, 3)),
        (TextonFeatures, "directions", 0, np.nan),
    ],
)
def test_values_out_of_range_are_refused(fitted, kind, name, index, value):
    arrays = {key: array.copy() for key, array in fitted[kind].to_arrays().items()}
    arrays[name][index] = value
    with pytest.raises(ModelError):
        kind.from_arrays(arrays)
