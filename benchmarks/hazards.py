"""Test pictures with something in the way, made otherwise than the training pictures.

Vehicles and people are cut from the streams, and walls and mud from photographs that no model has
seen. Each maker yields (picture, the pixels of the hazard).
"""

import cv2
import numpy as np

from roadseg_ros.classes import ROAD

SIZE = WIDTH, HEIGHT = 640, 480


def cut_out(examples, people):
    """Whole, large obstacles, as (pixels, opacity). What is tall and narrow counts as a person."""
    for example in examples:
        _, ids, stats, _ = cv2.connectedComponentsWithStats(example.obstacle_mask.view(np.uint8))
        for i, (x, y, w, h, area) in enumerate(stats[1:], 1):
            whole = x > 0 and x + w < ids.shape[1]
            fits = h > 2 * w if people else h < 1.3 * w < 2.2 * h and area > 0.7 * w * h
            if whole and fits and h > 55:
                box = np.s_[y : y + h, x : x + w]
                yield example.image[box], np.float32(ids[box] == i)


def overlaid(frame, layer, opacity):
    picture = cv2.blendLinear(cv2.resize(frame, SIZE), layer, 1 - opacity, opacity)
    return picture, opacity > 0.9


def stand_ahead(frame, cutout, height=0.6, foot=0.95, middle=0.5):
    """The cut-out, as tall and as low as these shares of the picture."""
    pixels, opacity = cutout
    scale = height * HEIGHT / len(pixels)
    left = middle * WIDTH - scale * pixels.shape[1] / 2
    move = np.array([[scale, 0, left], [0, scale, (foot - height) * HEIGHT]])
    layer = cv2.warpAffine(pixels, move, SIZE, None, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE)
    return overlaid(frame, layer, cv2.warpAffine(opacity, move, SIZE))


def close_ahead(frames, cutouts, rng):
    for frame in frames:
        place = rng.uniform((0.45, 0.88, 0.4), (0.8, 1.05, 0.6))
        yield stand_ahead(frame, cutouts[rng.integers(len(cutouts))], *place)


def walls(frames, photographs, rng):
    """A photograph with its contrast nearly gone, as paint over the view but for its last rows."""
    for frame in frames:
        grey = cv2.resize(photographs[rng.integers(len(photographs))], SIZE)[..., 1:2]
        paint = rng.uniform(70, 210) + rng.normal(0, 10, 3)
        layer = (
            paint + rng.uniform(0.02, 0.15) * (grey - grey.mean()) + rng.normal(0, 1.5, grey.shape)
        )
        opacity = np.zeros((HEIGHT, WIDTH), np.float32)
        opacity[int(rng.choice([0, 0.3]) * HEIGHT) : int(rng.uniform(0.8, 1) * HEIGHT)] = 1
        yield overlaid(frame, layer.clip(0, 255).astype(np.uint8), opacity)


def splashes(frames, trails, snow, rng):
    """Hundreds of drops over the lower half: a real trail's earth, blurred or bleached."""
    for frame in frames:
        trail = trails[rng.integers(len(trails))]
        y, x = (int(np.median(places)) for places in np.nonzero(trail.labels == ROAD))
        earth = cv2.resize(cv2.getRectSubPix(trail.image, (120, 60), (x, y)), SIZE)
        earth = cv2.GaussianBlur(earth, (0, 0), rng.uniform(2, 10))
        layer = 255 - (255 - earth) // 4 if snow else cv2.convertScaleAbs(earth, alpha=0.6)
        opacity = np.zeros((HEIGHT, WIDTH), np.float32)
        for x, y, radius in rng.uniform((0, 0.55 * HEIGHT, 8), (WIDTH, HEIGHT, 60), (300, 3)):
            cv2.circle(opacity, (int(x), int(y)), int(radius), 1, -1)
        yield overlaid(frame, layer, cv2.GaussianBlur(opacity, (0, 0), 7))


def faint(image):
    """The contrast cut to 0.3, about mid grey."""
    return cv2.addWeighted(image, 0.3, image, 0, 0.7 * 128)


def all_hazards(read, frames):
    """By name. `read` gives a data set's examples."""
    rng = np.random.default_rng(0)
    towns = [*read("paved-day"), *read("paved-dusk")]
    trails = [example for example in read("offroad-mixed") if (example.labels == ROAD).any()]
    return {
        "Vehicles close ahead": close_ahead(frames, list(cut_out(towns, False)), rng),
        "People close ahead": close_ahead(frames, list(cut_out(towns, True)), rng),
        "Plain walls": walls(frames, [example.image for example in read("msrc-test")], rng),
        "Mud on the lens": splashes(frames, trails, False, rng),
        "Snow on the lens": splashes(frames, trails, True, rng),
    }
