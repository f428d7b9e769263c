import numpy as np
import pytest

pytest.importorskip("torch", reason="needs PyTorch: make extras")

import torch

from roadseg_ros.classes import BACKGROUND, ROAD, SKY, UNKNOWN
from roadseg_ros.features.network import N_CLASSES, N_SEMANTICS, FrozenNetwork
from roadseg_ros.features.network_input import network_input
from roadseg_ros.frame.example import Example
from roadseg_ros.frame.picture import Picture, shrink
from roadseg_ros.training.network.architecture import Network
from roadseg_ros.training.network.fitting import fit_network
from roadseg_ros.training.network.freezing import freeze
from roadseg_ros.training.network.labelling import label_bonnet
from roadseg_ros.training.network.lessons import Course


def test_a_few_steps_learn_the_rendered_road_and_survive_the_export(drive):
    torch.manual_seed(0)
    network = Network(8, 8, 8, 8)
    torch.set_num_threads(1)
    fit_network(
        network, [Course(drive[:8], np.zeros((8, N_SEMANTICS, 15, 20), np.float32), 1.0)], 50
    )
    planes = network_input(Picture(shrink(drive[12].image)))
    ranges = [network_input(Picture(shrink(example.image))) for example in drive[:12]]
    outputs = FrozenNetwork(freeze(network, ranges))(planes)
    with torch.no_grad():
        exact = network.eval()(torch.tensor(planes[None]))[0].numpy()
    assert ((outputs - exact).std(axis=(1, 2)) < 0.15 * exact.std(axis=(1, 2))).all()
    truth = drive[12].labels[6::12, 8::16]
    assert np.mean(outputs[:N_CLASSES].argmax(axis=0) == truth) > 0.7


def test_only_what_is_unlabelled_below_a_wide_road_becomes_the_bonnet():
    labels = np.repeat(np.uint8([SKY, UNKNOWN, ROAD, UNKNOWN]), 25)[:, None].repeat(8, axis=1)
    filled = label_bonnet(Example(None, labels)).labels
    assert (filled[:76] == labels[:76]).all() and (filled[76:] == BACKGROUND).all()
    labels[:, 1:][labels[:, 1:] == ROAD] = UNKNOWN
    assert np.array_equal(label_bonnet(Example(None, labels)).labels, labels)
