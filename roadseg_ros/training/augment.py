"""Training frames as other mounts, cameras, hours and traffic would show them."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from roadseg_ros.classes import Classes, Role
from roadseg_ros.frame.example import Example
from roadseg_ros.training.occluders import Cutout, build_wall, paste_occluder
from roadseg_ros.training.painting import noise, shade, tint
from roadseg_ros.training.weather import cover_lens


def _remount(example: Example, bonnet: float, rng: np.random.Generator) -> Example:
    """Zoom, pitch, roll and flip, so that the scene ends above the `bonnet` share of the frame."""
    height, width = example.labels.shape
    zoom_y = rng.uniform(0.65, 1.15)
    zoom_x = zoom_y * rng.uniform(0.8, 1.4)
    slack = 1 - zoom_y * (1 - bonnet)
    top = rng.uniform(min(slack, 0) - 0.15, slack) * height
    centre = width * (0.5 + rng.uniform(-0.5, 0.5) * abs(1 - zoom_x))
    zoom_x *= rng.choice([-1, 1])
    roll = rng.normal(0, 0.03)
    move = np.array(
        [[zoom_x, 0, centre - zoom_x * width / 2], [roll, zoom_y, top - roll * width / 2]]
    )

    def warp(image: np.ndarray, flags: int) -> np.ndarray:
        flags |= cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, move, (width, height), None, flags, cv2.BORDER_REFLECT)

    return Example(
        warp(example.image, cv2.INTER_LINEAR),
        warp(example.labels, cv2.INTER_NEAREST),
        warp(example.obstacle_mask.view(np.uint8), cv2.INTER_NEAREST).view(bool),
    )


def _overgrow(example: Example, classes: Classes, rng: np.random.Generator) -> None:
    """Narrow the road to a winding trail between rough, mostly greener verges. Works in place."""
    image, labels = example.image, example.labels
    height, width = labels.shape
    road = classes.where(Role.DRIVABLE, labels)
    ys, xs = np.nonzero(road[::4, ::4])
    if len(ys) < 50:
        return
    far = max(1, len(ys) // 20)
    near = ((np.arange(height) - 4 * ys[0]) / (height - 4 * ys[0])).clip(0, 1)[:, None]
    centre = 4 * xs[:far].mean() * (1 - near) + width * rng.normal(0.5, 0.08) * near
    ragged = 1 + 0.1 * noise(labels.shape, (20, 20), rng)
    reach = (4 + width * rng.uniform(0.12, 0.5) * near).astype(np.float32) * ragged
    verge = (np.abs(np.arange(width, dtype=np.float32) - centre) > reach) & road
    labels[verge] = classes.scenery_label
    _grow_plants(image, (labels == classes.scenery_label) & ~example.obstacle_mask, rng)


def lose_road(example: Example, classes: Classes, rng: np.random.Generator) -> None:
    """Grow the whole road over: the next smoothest ground is still no road. Works in place."""
    road = classes.where(Role.DRIVABLE, example.labels)
    example.labels[road] = classes.scenery_label
    _grow_plants(example.image, road, rng)
    tint(example.image, road, np.array([0.6, 0.9, 0.65]))  # Green, unlike gravel or dead leaves.


def _grow_plants(image: np.ndarray, plants: np.ndarray, rng: np.random.Generator) -> None:
    leaves = noise(plants.shape, (int(rng.integers(50, 160)), int(rng.integers(120, 320))), rng)
    leaves = leaves * rng.uniform(0.15, 0.4) + 0.15 * noise(plants.shape, (20, 24), rng)
    cv2.copyTo(shade(image, 1 + leaves), plants.view(np.uint8), image)
    hue = np.array([rng.uniform(0.6, 0.95), 1, rng.uniform(0.8, 1.05)])
    tint(image, plants, rng.uniform(0.6, 1.2) * hue)


def _paint_markings(example: Example, road: np.ndarray, rng: np.random.Generator) -> None:
    """Lane lines or a zebra crossing, in perspective. Works in place."""
    height, width = road.shape
    horizon = road.any(axis=1).argmax() - 6
    depth = np.maximum(np.arange(height, dtype=np.float32) - horizon, 1)[:, None]
    across = (np.arange(width, dtype=np.float32) - width * rng.normal(0.5, 0.05)) / depth
    if rng.random() < 0.4:
        far = rng.uniform(15, 60)
        painted = (np.sin(across * rng.uniform(6, 14)) > 0) & (depth > far) & (depth < 1.7 * far)
    else:
        painted = np.cos(across * rng.uniform(1.5, 4) + rng.normal(3, 0.5)) > 0.985
    yellow = rng.choice([1, 1, 0.5])
    tint(example.image, road & painted, rng.uniform(1.4, 2.6) * np.array([yellow, 1, 1]))


def change_scene(example: Example, classes: Classes, rng: np.random.Generator) -> None:
    """Other ground, clouds and shadows. Works in place."""
    image = example.image
    road, sky = (classes.where(role, example.labels) for role in (Role.DRIVABLE, Role.SKY))
    if rng.random() < 0.4:
        warm = rng.normal(0.03, 0.09)
        tint(image, road, np.exp(rng.normal(0.15, 0.45) + np.array([-warm, 0, warm])))
    if rng.random() < 0.2:
        grain = (int(rng.integers(60, 240)), int(rng.integers(80, 320)))
        gravel = 1 + rng.uniform(0.05, 0.3) * noise(road.shape, grain, rng)
        cv2.copyTo(shade(image, gravel), road.view(np.uint8), image)
    if rng.random() < 0.25:
        _overgrow(example, classes, rng)
    elif rng.random() < 0.15:
        _paint_markings(example, road, rng)
    if rng.random() < 0.2:
        shadow = road & (noise(road.shape, (rng.integers(4, 30), rng.integers(3, 10)), rng) > 0.4)
        tint(image, shadow, rng.uniform(0.4, 0.8) * np.array([1.08, 1, 0.95]))
    if rng.random() < 0.35:
        blue = rng.uniform(0, 1) ** 2
        tint(image, sky, rng.uniform(0.55, 1) * np.array([1, 1 - 0.3 * blue, 1 - 0.55 * blue]))
        clouds = 1 + rng.uniform(0, 0.2) * noise(sky.shape, (12, 8), rng)
        cv2.copyTo(shade(image, clouds), sky.view(np.uint8), image)


def nightfall(
    example: Example, classes: Classes, bonnet: float, rng: np.random.Generator
) -> np.ndarray:
    """A dark sky, a pool of headlight and some lamps."""
    image = example.image
    height, width = example.labels.shape
    tint(image, classes.where(Role.SKY, example.labels), np.full(3, rng.uniform(0.02, 0.35)))
    y, x = np.ogrid[0:1:12j, -1:1:16j]
    y = y / (1 - bonnet) - 0.85
    pool = np.exp(-((x / rng.uniform(0.4, 1.2)) ** 2) - (y / rng.uniform(0.2, 0.4)) ** 2)
    light = (rng.uniform(0.1, 0.4) + rng.uniform(0, 0.7) * pool).astype(np.float32)
    light = cv2.resize(light, (width, height))
    streaks = noise(light.shape, (int(rng.integers(4, 16)), int(rng.integers(4, 40))), rng)
    light *= np.exp(rng.uniform(0, 0.45) * streaks)
    light[round(height * (1 - 0.85 * bonnet)) :] *= rng.uniform(0.1, 0.6)
    image = shade(image, light)
    hues = 1 + rng.uniform(0, 0.15) * rng.standard_normal((8, 8, 3), np.float32)
    image = cv2.multiply(image, cv2.resize(hues, (width, height)), dtype=cv2.CV_8U)
    lamps = np.zeros((height // 4, width // 4, 3), np.uint8)
    ys, xs = np.nonzero(example.labels[: height * 2 // 3 : 4, ::4] == classes.scenery_label)
    for i in rng.integers(len(ys), size=rng.integers(25)) if len(ys) else ():
        color = (rng.uniform(0.3, 1) * 255, rng.uniform(0.5, 1) * 255, 255)
        cv2.circle(lamps, (int(xs[i]), int(ys[i])), int(rng.random() < 0.3), color, -1)
    lamps = cv2.add(lamps, cv2.GaussianBlur(lamps, (0, 0), 2.5))
    image = cv2.add(image, cv2.resize(lamps, (width, height)))
    warm = rng.uniform(0, 0.35)
    return cv2.transform(image, np.diag([1 - warm, 1, 1 + warm / 2]))


def add_bonnet(example: Example, classes: Classes, share: float, rng: np.random.Generator) -> None:
    """A bonnet or dashboard that nobody has masked. Works in place."""
    height, width = example.labels.shape
    mirrored = example.image[::-1].copy()
    for size in (share, share * rng.uniform(0.3, 0.9)):
        mask = np.zeros_like(example.labels)
        axes = (int(width * rng.uniform(0.4, 1.5) + 6 * share**2 * width), int(height * size))
        cv2.ellipse(mask, (width // 2, height), axes, rng.normal(0, 1), 0, 360, (1,), -1)
        paint = np.full_like(example.image, int(250 * rng.random() ** 3))
        paint = shade(paint, 1 + rng.uniform(0.1, 0.5) * noise(mask.shape, (40, 5), rng))
        paint = cv2.addWeighted(paint, 1, mirrored, rng.uniform(0, 0.15), 0)
        cv2.copyTo(paint, mask, example.image)
        example.labels[mask > 0] = classes.obstacle_label
        example.obstacle_mask[mask > 0] = False


def block_view(example: Example, classes: Classes, rng: np.random.Generator) -> Example:
    """A wall, a hedge or a lorry that fills the view: a close-up of the frame's background."""
    height, width = example.labels.shape
    for _ in range(10):
        zoom = rng.uniform(0.15, 0.5)
        h, w = int(zoom * height), int(zoom * width)
        y, x = rng.integers(height - h), rng.integers(width - w)
        if (example.labels[y : y + h, x : x + w] == classes.scenery_label).mean() > 0.95:
            tiles = rng.choice([1, 1, 1, 2, 3])
            image = np.tile(example.image[y : y + h, x : x + w], (tiles, tiles, 1))
            labels = np.full_like(example.labels, classes.scenery_label)
            return Example(cv2.resize(image, (width, height)), labels)
    return example


def change_camera(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Another sharpness, saturation, white balance, exposure and gamma."""
    if rng.random() < 0.5:
        sharp = rng.uniform(0, 1.8)
        image = cv2.addWeighted(image, sharp, cv2.blur(image, (3, 3)), 1 - sharp, 0)
    saturation = 0.0 if rng.random() < 0.12 else np.exp(rng.normal(0, 0.3))
    mixing = saturation * np.eye(3) + (1 - saturation) * np.array([0.114, 0.587, 0.299])
    cast = np.exp(rng.normal(0, 0.05, (3, 1))) if saturation else 1.0
    image = cv2.transform(image, cast * mixing)
    gamma, gain = np.exp(rng.normal(0, 0.3)), np.exp(rng.uniform(-0.9, 0.4))
    haze = rng.uniform(0, 0.3) ** 2
    curve = 255 * (gain * np.linspace(0, 1, 256) ** gamma + haze)
    return cv2.LUT(image, curve.clip(0, 255).astype(np.uint8))


def augment_gently(
    example: Example, classes: Classes, cutouts: Sequence[Cutout], rng: np.random.Generator
) -> Example:
    """The same place with another mount, camera and traffic."""
    example = _remount(example, 0.0, rng)
    for _ in range(2):
        if rng.random() < 0.2:
            paste_occluder(example, classes, cutouts, rng)
    return Example(change_camera(example.image, rng), example.labels, example.obstacles)


def augment(
    example: Example, classes: Classes, cutouts: Sequence[Cutout], rng: np.random.Generator
) -> Example:
    """A random variation of a frame. Its scene changes only if there is a road to change."""
    street = bool(classes.drivable) and classes.scenery_label is not None
    night = street and rng.random() < 0.25
    # Night is hardest behind a windscreen, with an unlit dashboard that looks like unlit road.
    bonnet = rng.uniform(0.05, 0.4) if street and rng.random() < (0.7 if night else 0.28) else 0.0
    example = _remount(example, bonnet, rng)
    image = example.image
    if street:
        change_scene(example, classes, rng)
        for _ in range(2):
            if rng.random() < 0.2:
                paste_occluder(example, classes, cutouts, rng)
        if rng.random() < 0.06:
            build_wall(example, classes, image.copy(), rng)
        if bonnet:
            add_bonnet(example, classes, bonnet, rng)
        if night:
            image = nightfall(example, classes, bonnet, rng)
        elif rng.random() < 0.07:
            example = block_view(example, classes, rng)
            image = example.image
        if rng.random() < 0.04:  # What the features fail to call covered must not be drivable.
            image, opacity = cover_lens(image, rng)
            example.labels[opacity > 0.5] = classes.obstacle_label
    return Example(change_camera(image, rng), example.labels, example.obstacles)
