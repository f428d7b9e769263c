"""Endless variations of the training frames, as the network sees them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from roadseg_ros.classes import ROAD, ROAD_SCENE, SKY, UNKNOWN
from roadseg_ros.features.network import COVERED
from roadseg_ros.features.network_input import FALLING, N_PLANES, RISING, network_input
from roadseg_ros.frame.example import Example
from roadseg_ros.frame.picture import HEIGHT, WIDTH, Picture, at_cells, shrink
from roadseg_ros.training import augment, weather
from roadseg_ros.training.occluders import Cutout, build_wall, cut_obstacles, paste_occluder

_MIRRORED_PLANES = [{FALLING: RISING, RISING: FALLING}.get(i, i) for i in range(N_PLANES)]
_IS_OBSTACLE = 4  # Stands for an obstacle while labels and obstacles are moved as one image.
_CLOSE_AHEAD = 0.3  # The share of a frame's middle fifth that a car covers from about 5 m.


@dataclass(frozen=True, eq=False)
class Course:
    """One data set. `semantics` holds DINOv2's view of each frame: (frames, channels, h, w)."""

    examples: Sequence[Example]
    semantics: np.ndarray
    share: float  # Of all lessons.


@dataclass(frozen=True, eq=False)
class Lesson:
    """One input of the network with its targets, on the cell grid."""

    planes: np.ndarray
    labels: np.ndarray
    obstacles: np.ndarray
    semantics: np.ndarray  # Of the whole frame.
    view: np.ndarray  # 2x3, from the picture to the whole frame, each spanning -1 to 1.
    unchanged: np.ndarray  # Where `semantics` still holds.

    def mirrored(self) -> Lesson:
        """Left for right, which costs far less than a new variation."""
        grids = {k: getattr(self, k)[:, ::-1] for k in ("labels", "obstacles", "unchanged")}
        planes = self.planes[_MIRRORED_PLANES, :, ::-1]
        return replace(
            self, planes=planes, view=self.view * np.array([-1, 1, 1], np.float32), **grids
        )


def _choose_view(aspect: float, rng: np.random.Generator) -> np.ndarray:
    """Another camera's part of a frame: from a phone's shape to a 3.5:1 strip, and a bit rolled."""
    shape = np.exp(
        rng.uniform(np.log(2.2), np.log(3.5)) if rng.random() < 0.2 else rng.normal(0.45, 0.2)
    )
    size = np.array([shape / aspect, 1])
    size *= min(rng.uniform(0.55, 1.25), 1) / size.max()
    centre = rng.uniform([-1, -0.7], [1, 1]) * (1 - size)
    if rng.random() < 0.06:  # Facing the verge or the pavement, which the border mirrors.
        centre[0] = rng.choice([-1, 1]) * rng.uniform(0.5, 1)
    roll = rng.normal(0, 0.04)
    turn = np.array([[1, -roll / aspect], [roll * aspect, 1]])
    return np.c_[turn * size * (rng.choice([-1, 1]), 1), centre].astype(np.float32)


def _warp(image: np.ndarray, view: np.ndarray, flags: int) -> np.ndarray:
    def to_pixels(width: int, height: int) -> np.ndarray:
        return np.array(
            [[width / 2, 0, width / 2 - 0.5], [0, height / 2, height / 2 - 0.5], [0, 0, 1]]
        )

    move = to_pixels(*image.shape[1::-1])[:2] @ np.r_[view, [[0, 0, 1]]]
    move = move @ np.linalg.inv(to_pixels(WIDTH, HEIGHT))
    flags |= cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, move, (WIDTH, HEIGHT), None, flags, cv2.BORDER_REFLECT)


def _odds(course: Course) -> np.ndarray:
    """Frames with something close ahead are rare and matter most, so they come more often."""
    ahead = [np.array_split(e.obstacle_mask, 5, axis=1)[2].mean() for e in course.examples]
    odds = 1 + 2 * np.minimum(np.array(ahead) / _CLOSE_AHEAD, 1)
    return course.share * odds / odds.sum()


class Lessons:
    """Draws lessons from several courses."""

    def __init__(self, courses: Sequence[Course], rng: np.random.Generator) -> None:
        self._rng = rng
        self._frames = [(c, index) for c in courses for index in range(len(c.examples))]
        self._odds = np.cumsum(np.concatenate([_odds(course) for course in courses]))
        self._cutouts: list[Cutout] = [
            cutout for course in courses for e in course.examples for cutout in cut_obstacles(e)
        ]
        # People are few and thin, so they are pasted more often than they were found.
        people = [cutout for cutout in self._cutouts if len(cutout[1]) > 1.8 * cutout[1].shape[1]]
        self._cutouts += people * (len(self._cutouts) // (2 * len(people) + 1))

    def draw(self) -> Lesson:
        """A new variation of some frame."""
        rng = self._rng
        course, index = self._frames[self._odds.searchsorted(rng.uniform(0, self._odds[-1]))]
        frame = course.examples[index]
        view = _choose_view(frame.image.shape[1] / frame.image.shape[0], rng)
        both = _warp(
            np.where(frame.obstacle_mask, np.uint8(_IS_OBSTACLE), frame.labels),
            view,
            cv2.INTER_NEAREST,
        )
        obstacles = both == _IS_OBSTACLE
        example = Example(_warp(frame.image, view, cv2.INTER_LINEAR), both * ~obstacles, obstacles)
        before = at_cells(example.labels).copy(), at_cells(obstacles).copy()
        other = course.examples[int(rng.integers(len(course.examples)))].image
        example = self._vary(example, other)
        labels, obstacles = at_cells(example.labels).copy(), at_cells(example.obstacle_mask).copy()
        unchanged = (labels == before[0]) & (obstacles == before[1])
        planes = network_input(Picture(example.image))
        return Lesson(planes, labels, obstacles, course.semantics[index], view, unchanged)

    def _vary(self, example: Example, other: np.ndarray) -> Example:
        """Each change comes with its own chance, so most lessons have only a few."""
        rng, classes = self._rng, ROAD_SCENE
        by_day = example.image[::8, ::8].mean() > 55
        if by_day and rng.random() < 0.2:
            augment.change_scene(example, classes, rng)
        elif by_day and rng.random() < 0.03:
            augment.lose_road(example, classes, rng)
        while rng.random() < 0.27:
            paste_occluder(example, classes, self._cutouts, rng)
        if rng.random() < 0.085:
            build_wall(example, classes, shrink(other), rng)
        elif rng.random() < 0.025:
            example = augment.block_view(example, classes, rng)
        if rng.random() < 0.05:
            augment.add_bonnet(example, classes, rng.uniform(0.05, 0.25), rng)
        image, labels = example.image, example.labels
        horizon = int((labels == ROAD).any(axis=1).argmax())
        if by_day and rng.random() < 0.04:
            ground = weather.blur_by_motion(image, horizon, rng)
            image = np.where(example.obstacle_mask[..., None], image, ground)
        if by_day and example.obstacle_mask.any() and rng.random() < 0.3:
            image = weather.backlight(image, example.obstacle_mask, horizon, rng)
        if by_day and rng.random() < 0.22:
            image = weather.cast_shadows(image, labels == SKY, rng)
        elif by_day and rng.random() < 0.08:
            image = weather.add_fog(image, horizon, rng)
        elif by_day and rng.random() < 0.06:
            image = augment.nightfall(example, classes, 0, rng)
        if rng.random() < 0.08:
            image, opacity = weather.cover_lens(image, rng)
            labels[opacity > 0.4], labels[opacity > 0.75] = UNKNOWN, COVERED
            example.obstacle_mask[opacity > 0.4] = False
        if by_day and rng.random() < 0.15:
            image = weather.harden(image, rng)
        elif rng.random() < 0.8:
            image = augment.change_camera(image, rng)
        if rng.random() < 0.15:  # A white balance that is far off.
            image = cv2.transform(image, np.diag(np.exp(rng.normal(0, 0.1, 3))))
        if rng.random() < 0.08:
            faint = rng.uniform(0.2, 0.6)
            image = cv2.addWeighted(image, faint, image, 0, (1 - faint) * rng.uniform(60, 220))
        if rng.random() < 0.4:
            image = weather.add_noise(image, rng)
        return Example(image, labels, example.obstacles)
