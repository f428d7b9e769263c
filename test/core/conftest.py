import pytest

from roadseg_ros.demo.scene import Scene, look_at
from roadseg_ros.frame.example import Example
from roadseg_ros.model.model import Model


@pytest.fixture(scope="session")
def general():
    return Model.load()


@pytest.fixture(scope="session")
def drive():
    """Rendered frames of one stretch of road, far enough apart to differ."""
    scene = Scene()
    return [Example(*scene.render(9.0 * i, look_at(0.05))) for i in range(16)]
