"""A scene prior that looks at the frame: a frozen DINOv2 with a small head."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import cv2
import numpy as np

from roadseg_ros.adaptation.observation import normalised
from roadseg_ros.arrays import Arrays, checked
from roadseg_ros.classes import UNKNOWN, Classes
from roadseg_ros.errors import InputError, MissingExtraError
from roadseg_ros.example import Example
from roadseg_ros.model.model import Model
from roadseg_ros.picture import COLUMNS, ROWS, Picture
from roadseg_ros.progress import Progress
from roadseg_ros.refine.edge_aware import smooth
from roadseg_ros.sampling import spread_over


def load_teacher(model, name):
    raise MissingExtraError("the teacher needs: pip install torch transformers")
