"""The small, frozen network of the `learned` features, on ONNX Runtime."""

from __future__ import annotations

import numpy as np
import onnxruntime

from roadseg_ros.errors import ModelError
from roadseg_ros.features.network_input import N_PLANES
from roadseg_ros.frame.picture import COLUMNS, ROWS
from roadseg_ros.support.arrays import require
from roadseg_ros.support.limits import MAX_NETWORK_BYTES

# Its outputs: logits of background, road, sky and a covered lens, the logit of an obstacle, and an
# imitation of DINOv2's principal components.
N_CLASSES, N_SEMANTICS = 4, 19
COVERED, OBSTACLE = 3, 4
N_OUTPUTS = OBSTACLE + 1 + N_SEMANTICS
SEMANTICS = slice(OBSTACLE + 1, N_OUTPUTS)

_INPUT_SHAPE, _OUTPUT_SHAPE = (1, N_PLANES, ROWS, COLUMNS), (N_OUTPUTS, ROWS // 2, COLUMNS // 2)


class FrozenNetwork:
    """Runs an ONNX graph on the calling thread. Raises ModelError for one that does not fit."""

    def __init__(self, graph: bytes) -> None:
        limit = MAX_NETWORK_BYTES
        require(len(graph) <= limit, f"its network is larger than the limit of {limit >> 20} MiB")
        self.graph = graph
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4  # Errors reach the user as exceptions.
        try:
            self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
            ends = [*self._session.get_inputs(), *self._session.get_outputs()]
            require(
                len(ends) == 2 and tuple(ends[0].shape) == _INPUT_SHAPE, "its network does not fit"
            )
            self._input, self._outputs = ends[0].name, [ends[1].name]
            trial = self(np.zeros(_INPUT_SHAPE[1:], np.float32))
        except ModelError:
            raise
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise ModelError(f"the model's network cannot be run: {error!s:.200}") from error
        fits = trial.shape == _OUTPUT_SHAPE and trial.dtype == np.float32
        require(fits and np.isfinite(trial).all(), "its network does not fit")

    def __call__(self, planes: np.ndarray) -> np.ndarray:
        """From `network_input` to float32 (N_OUTPUTS, ROWS / 2, COLUMNS / 2)."""
        return self._session.run(self._outputs, {self._input: planes[None]})[0][0]
