"""Programs that follow the docs of release 0.1.0 must still run."""

import subprocess
import sys

import numpy as np
import pytest

from roadseg_ros.demo.scene import Scene, look_at


def test_the_python_examples(tmp_path):
    from roadseg_ros import Segmenter
    from roadseg_ros.adaptation.stream import AdaptiveSegmenter
    from roadseg_ros.errors import InputError
    from roadseg_ros.model.model import Model
    from roadseg_ros.settings import SegmentSettings, ViewSettings

    frames = [Scene().render(9.0 * i, look_at(0))[0] for i in range(2)]
    result = Segmenter.load().segment(frames[0])
    assert set(np.unique(result.labels)) == {0, 1, 2} and result.problem is None
    assert result.confidence.shape == frames[0].shape[:2]
    cropped = Segmenter.load(
        "offroad", SegmentSettings(refine="none"), ViewSettings(crop_bottom=0.2)
    )
    assert (cropped.segment(frames[0]).labels[-1] == 255).all()
    with pytest.raises(InputError):
        cropped.segment(frames[0].astype(float))

    stream = AdaptiveSegmenter(Model.load())
    for bgr in frames:
        result = stream.process(bgr)
    stream.adapter.snapshot().save(str(tmp_path / "adapted.roadseg"))
    assert Segmenter.load(str(tmp_path / "adapted.roadseg")).segment(frames[0]).problem is None


def test_the_profile_and_every_exported_name():
    code = "from roadseg_ros import *\nfrom roadseg_ros.nodes.tuning import PROFILE\n"
    code += "print(PROFILE.read_text())"
    assert "<profiles" in subprocess.check_output([sys.executable, "-c", code], text=True)
