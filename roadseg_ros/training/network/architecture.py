"""The network: three stages down, a view of the whole picture, and a light path back up."""

from __future__ import annotations

from torch import Tensor, nn
from torch.nn import functional

from roadseg_ros.features.network import N_OUTPUTS
from roadseg_ros.features.network_input import N_PLANES


def _convolution(inputs: int, outputs: int, side: int = 3, stride: int = 1) -> nn.Module:
    """Plain convolutions train several times faster on a CPU than separable ones."""
    layer = nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs))


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.change = _convolution(width, width)

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(x + self.change(x))


def _stage(inputs: int, width: int, blocks: int) -> nn.Module:
    halving = _convolution(inputs, width, stride=2)
    return nn.Sequential(halving, nn.ReLU(), *(_Residual(width) for _ in range(blocks)))


def _add_coarse(fine: Tensor, coarse: Tensor) -> Tensor:
    return functional.relu(fine + functional.interpolate(coarse, fine.shape[2:], mode="bilinear"))


class Network(nn.Module):
    """From (n, N_PLANES, ROWS, COLUMNS) to N_OUTPUTS planes of half that size."""

    def __init__(self, fine: int = 16, middle: int = 48, coarse: int = 64, last: int = 32) -> None:
        super().__init__()
        self.fine = _stage(N_PLANES, fine, 1)
        self.middle = _stage(fine, middle, 1)
        self.coarse = _stage(middle, coarse, 3)
        self.whole = nn.Conv2d(coarse, coarse, 1)
        self.with_whole = _Residual(coarse)
        self.coarse_up = _convolution(coarse, middle, 1)
        self.middle_again = _Residual(middle)
        self.middle_up = _convolution(middle, last, 1)
        self.fine_across = _convolution(fine, last, 1)
        self.head = nn.Conv2d(last, N_OUTPUTS, 1)

    def forward(self, planes: Tensor) -> Tensor:
        fine = self.fine(planes)
        middle = self.middle(fine)
        coarse = self.coarse(middle)
        coarse = self.with_whole(coarse + self.whole(functional.adaptive_avg_pool2d(coarse, 1)))
        middle = self.middle_again(_add_coarse(middle, self.coarse_up(coarse)))
        return self.head(_add_coarse(self.fine_across(fine), self.middle_up(middle)))
