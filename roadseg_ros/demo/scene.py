"""A rendered country road with exact labels, whose ground and light change along the way."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from roadseg_ros.classes import BACKGROUND, ROAD, SKY
from roadseg_ros.geometry import rigid
from roadseg_ros.geometry.lens import Lens

WIDTH, HEIGHT = 640, 360
FOCAL, HORIZON, CAMERA_HEIGHT = 480.0, 160, 1.5  # Pixels, a row, and metres. The camera is level.
LENS = Lens(WIDTH, HEIGHT, FOCAL, FOCAL, WIDTH / 2, HORIZON - 0.5)
HALF_ROAD, _LANE = 3.0, 0.9  # The camera is this far right of the middle.
_TREE_GAP, _TREE_RANGE, _BUSH_RANGE = 0.6, 130.0, 60.0
_TUFTS = 130, 2  # Their fineness, across and along the road.
Color = tuple[float, float, float]


@dataclass(frozen=True)
class Look:
    """One stretch of the drive. Colours are BGR."""

    name: str
    road: Color
    verge: Color
    leaves: Color
    zenith: Color
    haze: Color
    light: Color = (1.0, 1.0, 1.0)
    grain: float = 0.1  # How rough the road is.
    paint: float = 0.0  # How strong its markings are.
    tufts: float = 0.0  # How much plants on the road stand out.


LOOKS = (
    Look("asphalt", (104, 100, 98), (58, 122, 88), (48, 96, 56), (222, 158, 96), (240, 224, 206),
         grain=0.05, paint=1.0),
    Look("red earth", (72, 104, 160), (88, 140, 150), (52, 98, 88), (214, 164, 116),
         (218, 222, 228), grain=0.14),
    Look("autumn leaves", (48, 104, 146), (52, 98, 104), (36, 92, 156), (176, 168, 162),
         (206, 204, 202), (0.9, 0.92, 0.95), grain=0.3),
    Look("dusk", (96, 108, 120), (56, 92, 84), (38, 66, 62), (116, 70, 58), (112, 150, 222),
         (0.56, 0.52, 0.62), grain=0.16),
)  # fmt: skip
# The bundled models take this for tall plants. Only driving on it shows that it is the way.
GRASS_TRACK = replace(
    LOOKS[0], name="grass track", road=(25, 90, 35), verge=(70, 150, 150), paint=0.0, tufts=0.9
)


def look_at(share: float, looks: Sequence[Look] = LOOKS) -> Look:
    """The look at a share of the way. Each turns into the next over the end of its stretch."""
    index, within = divmod(min(share, 0.9999) * len(looks), 1)
    this, following = looks[int(index)], looks[min(int(index) + 1, len(looks) - 1)]
    blend = max(within - 0.85, 0) / 0.15
    mixed: dict[str, Any] = {
        key: _floats(value) * (1 - blend) + _floats(getattr(following, key)) * blend
        for key, value in vars(this).items()
        if key != "name"
    }
    return Look(this.name, **mixed)


def _middle(along: np.ndarray | float) -> np.ndarray:
    """Metres by which the road's middle lies to the right, at a distance along the drive."""
    return 5 * np.sin(along / 47) + 2.5 * np.sin(along / 29 + 1)


def pose_at(travelled: float) -> tuple[float, ...]:
    """The x, y, z, qx, qy, qz and qw of the ground below the camera, as odometry gives them."""
    yaw = -float(np.arctan(_middle(travelled + 1) - _middle(travelled)))
    return travelled, -float(_middle(travelled)) - _LANE, 0.0, *rigid.quaternion(0, 0, yaw)


class Scene:
    def __init__(self, seed: int = 0) -> None:
        self._rng = np.random.default_rng(seed)
        # Noise with a 1/f spectrum tiles, and looks natural at any scale.
        frequency = np.hypot(*np.meshgrid(np.fft.rfftfreq(512), np.fft.fftfreq(512)))
        spectrum = np.fft.rfft2(self._rng.normal(size=(512, 512))) / (frequency + 0.004)
        noise = np.fft.irfft2(spectrum)
        self._tile = ((noise - noise.mean()) / noise.std()).astype(np.float32)
        self._chances = self._rng.random((997, 4))
        self._grain = self._rng.normal(0, 2, (HEIGHT + 64, WIDTH, 3)).astype(np.float32)

    def render(self, travelled: float, look: Look) -> tuple[np.ndarray, np.ndarray]:
        """The BGR picture and the labels, `travelled` metres along the road."""
        picture = np.empty((HEIGHT, WIDTH, 3), np.float32)
        labels = np.full((HEIGHT, WIDTH), BACKGROUND, np.uint8)
        self._sky(picture[:HORIZON], labels[:HORIZON], travelled, look)
        self._ground(picture[HORIZON:], labels[HORIZON:], travelled, look)
        for number in range(int(_TREE_RANGE / _TREE_GAP), 0, -1):
            self._tree(picture, labels, int(travelled / _TREE_GAP) + number, travelled, look)
        picture = cv2.GaussianBlur(picture, (3, 3), 0.6)
        picture += self._grain[int(travelled * 37) % 64 :][:HEIGHT]
        return picture.clip(0, 255).astype(np.uint8), labels

    def _noise(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        x, y = (np.ascontiguousarray(v, np.float32) for v in np.broadcast_arrays(x, y))
        x, y = (v - 512 * np.floor(v / 512) for v in (x, y))
        return cv2.remap(self._tile, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)

    def _across(self, along: np.ndarray | float, travelled: float) -> np.ndarray:
        """Where the road's middle lies for a camera that follows the right lane."""
        heading = _middle(travelled + 1) - _middle(travelled)
        return _middle(along) - _middle(travelled) - heading * (along - travelled) - _LANE

    def _sky(self, picture: np.ndarray, labels: np.ndarray, travelled: float, look: Look) -> None:
        pan = FOCAL * (_middle(travelled + 1) - _middle(travelled))
        x, up = np.arange(WIDTH)[None] + pan, np.arange(HORIZON, 0, -1)[:, None]
        picture[:] = _mix(look.haze, look.zenith, (up / HORIZON) ** 0.7)
        clouds = self._noise((x - WIDTH / 2) * 22 / (up + 40), 16000 / (up + 40) + travelled / 9)
        picture[:] = _mix(picture, _floats(look.haze) * 1.04, (clouds * 0.45).clip(0, 0.9))
        hills = 20 + 9 * np.sin(x / 130) + 5 * np.sin(x / 53) + 1.5 * self._noise(x / 2, 0 * x)
        woods = _mix(np.multiply(look.leaves, look.light), look.haze, _floats([[0.35]]))
        shaded = woods * (1 + 0.06 * self._noise(x * 2, up * 3))[..., None]
        np.copyto(picture, shaded, where=(up < hills)[..., None])
        labels[up >= hills] = SKY

    def _ground(
        self, picture: np.ndarray, labels: np.ndarray, travelled: float, look: Look
    ) -> None:
        ahead = FOCAL * CAMERA_HEIGHT / (np.arange(HEIGHT - HORIZON)[:, None] + 0.5)
        along = ahead + travelled
        x = (np.arange(WIDTH) - WIDTH / 2) * ahead / FOCAL - self._across(along, travelled)
        coarse, fine = self._noise(x * 7, along * 5), self._noise(x * 90, along * 50)
        is_road = np.abs(x) < HALF_ROAD + 0.14 * (1.1 - look.paint) * (coarse + 0.6 * fine)
        tracks = 0.07 * np.cos(np.abs(x) * 4.2) * (1.3 - look.paint)
        shade = 1 + look.grain * (0.8 * fine + 0.35 * coarse) + tracks
        if look.tufts:
            shade *= np.exp(look.tufts * self._noise(x * _TUFTS[0], along * _TUFTS[1]))
        road = _floats(look.road) * shade[..., None]
        dashes = (np.abs(x) < 0.07) & (along % 9 < 3.5)
        lines = dashes | (np.abs(np.abs(x) - HALF_ROAD + 0.3) < 0.06)
        road = _mix(road, (225, 228, 228), lines * look.paint * 0.85)
        verge = _mix(look.verge, look.leaves, (0.3 + 0.3 * coarse).clip(0, 1))
        verge *= (1 + 0.2 * self._noise(x * 170, along * 28))[..., None]
        lit = np.where(is_road[..., None], road, verge) * look.light
        picture[:] = _mix(lit, look.haze, _fog(ahead))
        labels[is_road] = ROAD

    def _tree(
        self, picture: np.ndarray, labels: np.ndarray, number: int, travelled: float, look: Look
    ) -> None:
        aside, size, tone, trunk = self._chances[number % len(self._chances)]
        ahead = number * _TREE_GAP - travelled
        if ahead < 3:
            return
        scale, radius = FOCAL / ahead, 1.2 + 1.6 * size
        across = HALF_ROAD + 3.5 + 16 * aside**2
        if number % 7:  # Most are bushes that line the road.
            if ahead > _BUSH_RANGE:
                return
            radius, trunk = 0.45 + 0.5 * size, -0.3
            across = HALF_ROAD + radius + 0.4 + 4 * aside**2
        across *= (-1) ** number
        column = WIDTH / 2 + scale * (across + self._across(number * _TREE_GAP, travelled))
        foot, middle = HORIZON + scale * CAMERA_HEIGHT, radius * (0.6 + 1.2 * trunk)
        left, right = (int(np.clip(column + s * 1.5 * radius * scale, 0, WIDTH)) for s in (-1, 1))
        top, bottom = int(max(foot - (middle + 1.8 * radius) * scale, 0)), int(min(foot, HEIGHT))
        if left >= right or top >= bottom:
            return
        x = (np.arange(left, right)[None] - column) / scale
        up = (foot - np.arange(top, bottom)[:, None]) / scale
        leaves = self._noise(x * 26 + 97 * number, up * 26)
        crown = np.hypot(x, (up - middle) / 1.2) < radius * (1 + 0.14 * leaves)
        shape = crown | ((np.abs(x) < 0.07 * radius) & (up < middle))
        shade = (0.7 + 0.4 * tone) * (1 + 0.22 * leaves + 0.2 * (up - middle + x / 2) / radius)
        color = np.where(crown[..., None], _floats(look.leaves) * shade[..., None], (40, 52, 64))
        color = _mix(color * look.light, look.haze, _fog(_floats([[ahead]])))
        np.copyto(picture[top:bottom, left:right], color, where=shape[..., None])
        labels[top:bottom, left:right][shape] = BACKGROUND


def _fog(metres: np.ndarray) -> np.ndarray:
    return 0.4 * (1 - np.exp(-metres / 160))


def _mix(first: np.ndarray | Color, second: np.ndarray | Color, share: np.ndarray) -> np.ndarray:
    start, end = _floats(first), _floats(second)
    return start + (end - start) * share[..., None].astype(np.float32)


def _floats(values: Any) -> np.ndarray:
    return np.asarray(values, np.float32)
