import numpy as np

from roadseg_ros.classes import ROAD_SCENE
from roadseg_ros.frame.paint import colorize, overlay

LABELS = np.array([[0, 1, 2, 255]], np.uint8)


def test_background_is_green_road_blue_sky_red_and_unknown_black():
    colors = colorize(LABELS, ROAD_SCENE)
    assert colors.tolist() == [[[0, 255, 0], [0, 0, 255], [255, 0, 0], [0, 0, 0]]]


def test_the_overlay_is_rgb_and_leaves_the_frame_alone():
    frame = np.full((1, 4, 3), (0, 50, 100), np.uint8)
    assert overlay(frame, LABELS, ROAD_SCENE)[0, 1].tolist() == [60, 30, 102]
    assert (frame == (0, 50, 100)).all()
    assert overlay(frame[..., 2], LABELS, ROAD_SCENE)[0, 2].tolist() == [162, 60, 60]
