"""From a trained network to the 8-bit ONNX graph that a model holds."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path

import numpy as np
import torch
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static
from torch import Tensor, nn

from roadseg_ros.training.network.architecture import Network

_INPUT = "planes"


class _Reader(CalibrationDataReader):
    def __init__(self, inputs: Sequence[np.ndarray]) -> None:
        self._feeds = ({_INPUT: planes[None]} for planes in inputs)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)


class _EvenOutputs(nn.Module):
    """The same network, whose outputs each fill the one 8-bit range that they share."""

    def __init__(self, network: Network, inputs: Tensor) -> None:
        super().__init__()
        self.network = deepcopy(network).eval().requires_grad_(False)
        self.reach = self.network(inputs).abs().amax((0, 2, 3))
        self.network.head.weight /= self.reach[:, None, None, None]
        self.network.head.bias /= self.reach

    def forward(self, planes: Tensor) -> Tensor:
        return self.network(planes) * self.reach[:, None, None]


def freeze(network: Network, inputs: Sequence[np.ndarray]) -> bytes:
    """The graph, with each layer's range set by `inputs`, which `network_input` has made."""
    planes = torch.tensor(np.array(inputs))
    with tempfile.TemporaryDirectory() as folder:
        floats, integers = Path(folder, "floats.onnx"), Path(folder, "integers.onnx")
        torch.onnx.export(
            _EvenOutputs(network, planes), (planes[:1],), floats, dynamo=False, opset_version=13,
            input_names=[_INPUT],
        )  # fmt: skip
        quantize_static(
            floats,
            integers,
            _Reader(inputs),
            op_types_to_quantize=["Conv", "Add", "Relu", "GlobalAveragePool", "Resize"],
            per_channel=True,
            activation_type=QuantType.QUInt8,
            # With full 8-bit weights, sums overflow on x86 processors that lack VNNI.
            reduce_range=True,
        )
        return integers.read_bytes()
