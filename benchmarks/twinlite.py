"""TwinLiteNet (Che et al., 2023), the peer. ROADSEG_PEER names its ONNX export at 640x360."""

import os
import sys
from pathlib import Path

import cv2
import numpy as np

from benchmarks.timing import onnx_session
from roadseg_ros.classes import BACKGROUND, ROAD


class TwinLiteNet:
    def __init__(self):
        path = os.environ.get("ROADSEG_PEER") or sys.exit("Set ROADSEG_PEER; see docs/accuracy.md")
        self.session = onnx_session(Path(path).read_bytes())

    def feed(self, frame):
        """The frame as its authors prepare it: stretched, RGB, and from 0 to 1."""
        tensor = cv2.dnn.blobFromImage(frame, 1 / 255, (640, 360), swapRB=True)
        return {self.session.get_inputs()[0].name: tensor}

    def labels(self, frame):
        """Its drivable area and its lane lines are both road."""
        outputs = self.session.run(None, self.feed(frame))
        lead = np.maximum(*(logits[0, 1] - logits[0, 0] for logits in outputs))
        return np.where(cv2.resize(lead, frame.shape[1::-1]) > 0, ROAD, BACKGROUND).astype(np.uint8)
