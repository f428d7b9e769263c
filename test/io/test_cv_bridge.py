"""Our decoding beside the real cv_bridge, which runs under the system's Python."""

import json

import cv2
import numpy as np
import pytest
from recordings import ENCODINGS, image_fields, street

from roadseg_ros.io.frames.messages import decode_image

SCRIPT = """
import json, sys, types, cv_bridge, numpy
frames = {}
for name, fields in json.load(sys.stdin).items():
    message = types.SimpleNamespace(**{**fields, "data": bytes.fromhex(fields["data"])})
    wanted = {"mono": "mono8", "8UC1": "passthrough", "8UC3": "passthrough"}
    frames[name] = cv_bridge.CvBridge().imgmsg_to_cv2(message, wanted.get(name[:4], "bgr8"))
numpy.savez(sys.argv[1], **frames)
"""
# The other YUV encodings are newer than Debian's cv_bridge.
SHARED = [name for name in ENCODINGS if name not in ("uyvy", "yuyv", "yuv422_yuy2")]
SHARED = [name for name in SHARED if not name.startswith("nv")]
MESSAGES = {
    f"{encoding}-{order}": image_fields(street(0, 64, 48), encoding, big_endian=order == "big")
    for encoding in SHARED
    for order in ("little", "big")
}


@pytest.fixture(scope="module")
def reference(tmp_path_factory, system_python):
    path = tmp_path_factory.mktemp("cv_bridge") / "frames.npz"
    fields = {name: {**vars(m), "data": m.data.hex()} for name, m in MESSAGES.items()}
    system_python(SCRIPT, path, input=json.dumps(fields))
    return dict(np.load(path))


@pytest.mark.parametrize("name", MESSAGES)
def test_we_decode_as_cv_bridge_does(name, reference):
    ours = decode_image(MESSAGES[name])
    assert ours.shape == reference[name].shape
    # From 16 bits we shift where it rounds.
    assert cv2.absdiff(ours, reference[name]).max() <= (1 if "16" in name else 0)
