"""The real DINOv2 in the adapter."""

from importlib.util import find_spec

import psutil
import pytest
from rig import picture


@pytest.mark.skipif(not find_spec("transformers"), reason="needs the teacher extra")
def test_a_slow_teacher_skips_keyframes_and_stays_out_of_the_segmenter(rig):
    segmenter, adapter = rig.start("segmenter"), rig.start("adapter", teacher=True)
    rig.wait_for_nodes()
    for view in [picture(number) for number in range(30)]:
        rig.mask_of(view)
    generation = rig.settle()
    assert int(rig.adapter["keyframes_dropped"]) > 0
    assert rig.adapt() > generation
    for node, has_torch in ((segmenter, False), (adapter, True)):
        libraries = psutil.Process(node.process.pid).memory_maps()
        assert any("libtorch" in library.path for library in libraries) == has_torch
