"""Fog, hard shadows, sensor noise and things on the lens, drawn onto training pictures."""

from __future__ import annotations

from functools import cache

import cv2
import numpy as np

from roadseg_ros.frame.picture import COLUMNS, HEIGHT, ROWS, WIDTH
from roadseg_ros.training.painting import noise, shade

_SHAPE = (HEIGHT, WIDTH)


def _blend(image: np.ndarray, layer: np.ndarray, opacity: np.ndarray) -> np.ndarray:
    opacity = opacity.astype(np.float32, copy=False)
    return cv2.blendLinear(image, layer, 1 - opacity, opacity)


def _filled(color: np.ndarray) -> np.ndarray:
    return cv2.resize(color.clip(0, 255).astype(np.uint8)[None, None], (WIDTH, HEIGHT))


def add_fog(image: np.ndarray, horizon: int, rng: np.random.Generator) -> np.ndarray:
    """Thicker with distance, which on flat ground follows from the row."""
    distance = 1 / np.maximum((np.arange(HEIGHT) - horizon) / HEIGHT, 0.06)
    clear = rng.uniform(0.4, 1) * np.exp(-rng.uniform(0, 0.11) * distance)
    opacity = np.repeat(1 - clear.astype(np.float32)[:, None], WIDTH, axis=1)
    return _blend(image, _filled(rng.uniform(110, 235) + rng.normal(0, 6, 3)), opacity)


def cast_shadows(image: np.ndarray, sky: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Those of trees or of a house. They cross the road's edge, so they do not give it away."""
    if rng.random() < 0.6:
        field = noise(_SHAPE, (rng.integers(5, 40), rng.integers(3, 12)), rng)
        field += rng.uniform(0, 0.8) * noise(_SHAPE, (80, 40), rng) + rng.normal(0, 0.4)
    else:
        y, x = np.ogrid[-1 : 1 : HEIGHT * 1j, -1 : 1 : WIDTH * 1j]
        field = 12 * (rng.normal() * (y - 0.5) + rng.normal(0, 0.7) * x + rng.normal(0, 0.25))
        field = field.astype(np.float32) + noise(_SHAPE, (10, 10), rng)
    depth = (4 * field).clip(0, 1)
    depth[sky] = 0
    gain = rng.uniform(0.2, 0.65) * np.array([rng.uniform(1, 1.3), 1, rng.uniform(0.8, 1)])
    return _blend(image, cv2.transform(image, np.diag(gain)), depth)


def backlight(
    image: np.ndarray, obstacles: np.ndarray, horizon: int, rng: np.random.Generator
) -> np.ndarray:
    """Obstacles against the sun: dark themselves, and standing in a shadow that is as dark."""
    bodies = obstacles.view(np.uint8) * np.uint8(255)
    shadows, length, slant = np.zeros_like(bodies), rng.uniform(0.05, 0.6), rng.normal(0, 0.8)
    for way in (length / 3, length):
        # Scaling about the vanishing point moves an outline towards the camera.
        move = np.array([[1 + way, way * slant, 0], [0, 1 + way, 0]])
        move[:, 2] = (np.eye(2) - move[:, :2]) @ (WIDTH / 2, horizon)
        shadows |= cv2.warpAffine(bodies, move, (WIDTH, HEIGHT), flags=cv2.INTER_NEAREST)
    shadows[:horizon] = 0
    on_ground = rng.uniform(0.15, 0.7)
    gain = 1 - np.float32((1 - on_ground) / 255) * cv2.blur(shadows, (3, 3))
    gain[obstacles] = min(on_ground * rng.uniform(0.7, 2.5), 1)
    return shade(image, cv2.blur(gain, (3, 3)))


def blur_by_motion(image: np.ndarray, horizon: int, rng: np.random.Generator) -> np.ndarray:
    """Streaks away from the vanishing point, which must not pass for a cover on the lens."""
    centre, zoom = (WIDTH * rng.normal(0.5, 0.06), float(horizon)), rng.uniform(0.01, 0.07)
    for step in (zoom, zoom / 2, zoom / 4):
        later = cv2.warpAffine(
            image, cv2.getRotationMatrix2D(centre, 0, 1 + step), (WIDTH, HEIGHT), None,
            cv2.INTER_NEAREST, cv2.BORDER_REPLICATE,
        )  # fmt: skip
        streaked = cv2.addWeighted(image, 0.5, later, 0.5, 0)
        image = np.concatenate([image[:horizon], streaked[horizon:]])
    return image


def harden(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A sensor of little range: shadows sink into black, and what is sunlit burns out."""
    black, white = np.quantile(image[::8, ::8], [rng.uniform(0, 0.12), rng.uniform(0.75, 1)])
    curve = np.interp(np.arange(256), [black, max(white, black + 100)], [0, 1])
    floor = rng.uniform(0, 20)
    return cv2.LUT(image, (floor + (255 - floor) * curve ** rng.uniform(0.9, 1.5)).astype(np.uint8))


def cover_lens(image: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Mud, snow, a leaf or tape, out of focus. Returns the picture and each pixel's opacity."""
    y, x = np.ogrid[-1 : 1 : ROWS * 1j, -1 : 1 : COLUMNS * 1j]
    field = noise((ROWS, COLUMNS), tuple(rng.integers(2, 8, 2)), rng) * rng.uniform(0.05, 1)
    field += rng.uniform(0, 0.25) * noise(field.shape, tuple(rng.integers(8, 24, 2)), rng)
    field += (rng.normal(1, 1) * y + rng.normal(0, 0.7) * x).astype(np.float32)
    field -= np.quantile(field[::3, ::3], 1 - rng.uniform(0.05, 1.1) ** 2 / 1.21)
    opacity = (0.5 + field / field.std() * np.exp(rng.uniform(0.5, 3))).clip(0, 1)
    opacity = cv2.resize(opacity, (WIDTH, HEIGHT)) * np.float32(min(rng.uniform(0.9, 1.2), 1))
    hues = [(0.55, 0.8, 1), (0.7, 0.88, 1), (1, 1, 1), (1, 0.97, 0.93), rng.uniform(0.4, 1, 3)]
    color = rng.uniform(15, 255) * np.array(hues[rng.integers(len(hues))])
    blotches = rng.uniform(0, 0.2) * noise(_SHAPE, tuple(rng.integers(2, 12, 2)), rng)
    grit = 0.2 * rng.random() ** 2 * noise(_SHAPE, (int(12 * 10 ** rng.random()),) * 2, rng)
    return _blend(image, shade(_filled(color), 1 + blotches + grit), opacity), opacity


@cache
def _grain() -> np.ndarray:
    grey = np.random.default_rng(0).normal(128, 24, (2 * HEIGHT, 2 * WIDTH, 1))
    return np.repeat(grey.clip(0, 255).astype(np.uint8), 3, axis=2)


def add_noise(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A sensor's grain, which shrinking a large frame does not average out."""
    y, x, weight = rng.integers(HEIGHT), rng.integers(WIDTH), 0.25 * rng.random() ** 2
    return cv2.addWeighted(image, 1, _grain()[y : y + HEIGHT, x : x + WIDTH], weight, -128 * weight)
