"""The Muon optimiser (Jordan et al., 2024) for convolutions, in float32.

PyTorch's own takes only matrices, and works in bfloat16, which many CPUs emulate.
"""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

_MOMENTUM = 0.9
_QUINTIC = (3.4445, -4.7750, 2.0315)  # The authors' Newton-Schulz coefficients.


def _orthogonalised(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    a, b, c = _QUINTIC
    x = matrix / (matrix.norm() + 1e-7)
    for _ in range(4):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Muon:
    """Steps along the nearest orthogonal matrix to each kernel's mean gradient."""

    def __init__(self, kernels: Sequence[Tensor], decay: float) -> None:
        self._decay = decay
        self._momenta = {kernel: torch.zeros_like(kernel) for kernel in kernels}

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Apply the gradients, and clear them."""
        for kernel, momentum in self._momenta.items():
            momentum.mul_(_MOMENTUM).add_(kernel.grad)
            ahead = kernel.grad.add(momentum, alpha=_MOMENTUM).flatten(1)
            kernel.mul_(1 - rate * self._decay)
            kernel.sub_(_orthogonalised(ahead).reshape(kernel.shape), alpha=rate)
            kernel.grad = None
