"""Things to stand on a training frame's road, so that the forest meets them up close."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from roadseg_ros.classes import Classes, Role
from roadseg_ros.frame.example import Example
from roadseg_ros.training.painting import noise, shade

Cutout = tuple[np.ndarray, np.ndarray]  # BGR pixels, and a uint8 mask of those that belong.


def cut_obstacles(example: Example) -> list[Cutout]:
    """The frame's marked obstacles that are large and compact enough to paste elsewhere."""
    _, ids, stats, _ = cv2.connectedComponentsWithStats(example.obstacle_mask.astype(np.uint8))
    cutouts = []
    for i, (x, y, w, h, area) in enumerate(stats[1:], 1):
        person = h > 1.8 * w
        if (
            area > (0.0015 if person else 0.006) * ids.size
            and area > (0.35 if person else 0.45) * w * h
            and w < 2.5 * h
        ):
            box = np.s_[y : y + h, x : x + w]
            cutouts.append((example.image[box].copy(), (ids[box] == i).astype(np.uint8)))
    return cutouts


def _draw_vehicle(rng: np.random.Generator) -> Cutout:
    """A boxy rear view: body, window, lamps, plate, bumper and the dark gap underneath."""
    w, h = 64, int(rng.uniform(48, 84))
    paint = rng.uniform(15, 220) + rng.normal(0, rng.choice([4, 35]), 3)
    shading = cv2.resize(rng.uniform(0.65, 1.25, (7, 3)), (w, h))
    image = paint * shading[..., None]

    def box(left: float, top: float, right: float, bottom: float, color: np.ndarray) -> None:
        image[int(top * h) : int(bottom * h), int(left * w) : int(right * w)] = color

    waist = rng.uniform(0.25, 0.45)
    box(0.16, 0.06, 0.84, waist, rng.uniform(8, 110) * np.array([1.1, 1.05, 1]))
    lamp = np.array([30, 30, 200]) * rng.uniform(0.3, 1.2)
    box(0.03, waist + 0.08, 0.18, waist + 0.2, lamp)
    box(0.82, waist + 0.08, 0.97, waist + 0.2, lamp)
    box(0, 0.7, 1, 0.85, paint * rng.uniform(0.3, 1))
    plate = rng.uniform(0.5, 0.72)
    box(0.37, plate, 0.63, plate + 0.07, rng.uniform(90, 220) + rng.normal(0, 20, 3))
    box(0, rng.uniform(0.8, 0.9), 1, 1, np.full(3, rng.uniform(3, 25)))
    mask = np.zeros((h, w), np.uint8)
    roof = rng.uniform(0, 0.18)
    outline = np.array([(roof, 0), (1 - roof, 0), (1, waist), (1, 1), (0, 1), (0, waist)])
    cv2.fillConvexPoly(mask, (outline * (w, h)).astype(np.int32), (1,))
    image = cv2.GaussianBlur(image + rng.normal(0, 3, (h, w, 1)), (3, 3), 0.7)
    return image.clip(0, 255).astype(np.uint8), mask


def paste_occluder(
    example: Example, classes: Classes, cutouts: Sequence[Cutout], rng: np.random.Generator
) -> None:
    """Stand a cut-out or a drawn vehicle on the road, sized by its distance. Works in place."""
    ys, xs = np.nonzero(classes.where(Role.DRIVABLE, example.labels[::4, ::4]))
    if len(ys) < 50 or classes.obstacle_label is None:
        return
    height, width = example.labels.shape
    # Far places hold few pixels and most traffic.
    foot = int(len(ys) * rng.uniform(0.1, 1) ** 2) - 1
    x, y = 4 * int(xs[foot]), 4 * int(ys[foot])
    if rng.random() < 0.5:
        x = int(width * rng.normal(0.5, 0.08))
    if rng.random() < 0.12:  # So close that its foot is out of view.
        y = int(height * rng.uniform(1, 1.3))
    real = len(cutouts) > 0 and rng.random() < 0.75
    pixels, mask = cutouts[int(rng.integers(len(cutouts)))] if real else _draw_vehicle(rng)
    tall = (y - 4 * ys[0] + 0.04 * height) * rng.uniform(0.9, 1.8)
    scale = tall / mask.shape[0]
    wide = scale * rng.uniform(0.75, 1.1) * rng.choice([-1, 1])
    move = np.array([[wide, 0, x - wide * mask.shape[1] / 2], [0, scale, y - tall]])
    pixels = cv2.convertScaleAbs(pixels, alpha=rng.uniform(0.45, 1.4))
    pixels = cv2.warpAffine(pixels, move, (width, height), borderMode=cv2.BORDER_REPLICATE)
    inside = cv2.warpAffine(mask, move, (width, height))
    cv2.copyTo(pixels, inside, example.image)
    example.labels[inside > 0] = classes.obstacle_label
    example.obstacle_mask[inside > 0] = True


def _wall_texture(other: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Plaster, bricks, planks or a piece of the upper half of another picture."""
    height, width = other.shape[:2]
    if rng.random() < 0.4:
        h, w = (int(side * rng.uniform(0.08, 0.4)) for side in (height, width))
        y, x = rng.integers(height // 2 - h), rng.integers(width - w)
        tiles = int(rng.integers(1, 4))
        return cv2.resize(np.tile(other[y : y + h, x : x + w], (tiles, tiles, 1)), (width, height))
    color = rng.uniform(35, 230) * np.exp(rng.normal(0, rng.choice([0.02, 0.2]), 3))
    gain = 1 + 0.2 * rng.random() ** 2 * noise(other.shape, tuple(rng.integers(2, 16, 2)), rng)
    gain += 0.12 * rng.random() ** 2 * noise(other.shape, tuple(rng.integers(30, 240, 2)), rng)
    for joints in (gain, gain.T):
        if rng.random() < 0.3:
            joints[:: rng.integers(5, 60)] *= rng.uniform(0.5, 1.4)
    return shade(cv2.resize(color.clip(0, 255).astype(np.uint8)[None, None], (width, height)), gain)


def build_wall(
    example: Example, classes: Classes, other: np.ndarray, rng: np.random.Generator
) -> None:
    """A wall, a gate or a crate of any size, from far off to filling the view. Works in place."""
    height, width = example.labels.shape
    foot, lean = rng.uniform(0.55, 1.2), rng.normal(0, 0.04)
    top = rng.uniform(-0.6, foot - 0.25)
    middle, half = rng.uniform(0.2, 0.8), 1.6 * rng.uniform(0.12, 1) ** 2
    left, right = middle - half, middle + half
    corners = [(left, top), (right, top), (right, foot + lean * half), (left, foot - lean * half)]
    inside = np.zeros_like(example.labels)
    cv2.fillConvexPoly(inside, (np.array(corners) * (width, height)).astype(np.int32), (1,))
    cv2.copyTo(_wall_texture(other, rng), inside, example.image)
    example.labels[inside > 0] = classes.obstacle_label
    example.obstacle_mask[inside > 0] = False
