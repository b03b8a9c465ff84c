"""The network: a small U-Net, whose output starts at zero."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from readerlab.analysis.observers.learning.examples import FEATURES
from readerlab.core.types import Array, Values

_WIDTHS = (24, 32, 48)
"""Channels at a half, a quarter and an eighth of the image's resolution."""
_PIXELS_AT_ONCE = 2**16


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = nn.Conv2d(width, width, 3, padding=1)

    def forward(self, values: Tensor) -> Tensor:
        return values + self.second(functional.silu(self.first(functional.silu(values))))


class ScoreNetwork(nn.Module):
    """From features as (image, feature, row, column) to the remainder of the score, as (image, row, column)."""

    def __init__(self) -> None:
        super().__init__()
        fine, middle, coarse = _WIDTHS
        self.to_fine = nn.Sequential(nn.Conv2d(FEATURES, fine, 4, stride=2, padding=1), _Residual(fine))
        self.to_middle = nn.Sequential(nn.Conv2d(fine, middle, 2, stride=2), _Residual(middle))
        self.through_coarse = nn.Sequential(
            nn.Conv2d(middle, coarse, 2, stride=2),
            _Residual(coarse),
            _Residual(coarse),
            nn.ConvTranspose2d(coarse, middle, 2, stride=2),
        )
        self.from_middle = nn.Sequential(_Residual(middle), nn.ConvTranspose2d(middle, fine, 2, stride=2))
        self.from_fine = nn.Sequential(_Residual(fine), nn.Conv2d(fine, 4, 3, padding=1), nn.PixelShuffle(2))
        self.silence()

    def silence(self) -> None:
        """Make its output zero."""
        for parameter in self.from_fine[1].parameters():
            nn.init.zeros_(parameter)

    def forward(self, features: Tensor) -> Tensor:
        rows, columns = features.shape[-2:]
        multiple = 2 ** len(_WIDTHS)
        padded = functional.pad(features, (0, -columns % multiple, 0, -rows % multiple))
        fine = self.to_fine(padded.contiguous(memory_format=torch.channels_last))
        middle = self.to_middle(fine)
        middle = middle + self.through_coarse(middle)
        return self.from_fine(fine + self.from_middle(middle))[:, 0, :rows, :columns]


def best_device() -> torch.device:
    """A GPU if there is one."""
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def new_network(seed: int) -> ScoreNetwork:
    """An untrained network on the best device. The caller's own random numbers are left as they were."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network = ScoreNetwork()
    return network.to(best_device()).to(memory_format=torch.channels_last)


@contextmanager
def repeatable() -> Iterator[None]:
    """One thread, and a GPU's repeatable algorithms, so that sums round the same way on every run."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True):
            yield
    finally:
        torch.set_num_threads(threads)


class TrainedNetwork:
    """Called on features, it gives the network's output. It can be sent to a worker, which may have another device."""

    def __init__(self, weights: Values, steps: int) -> None:
        self._weights = weights
        self.steps = steps
        self._network: ScoreNetwork | None = None

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_network": None}

    def __call__(self, features: Array) -> Array:
        if self._network is None:
            self._network = new_network(0)
            self._network.load_state_dict({name: torch.tensor(values) for name, values in self._weights.items()})
        images_at_once = max(1, _PIXELS_AT_ONCE // features[0, 0].size)
        with repeatable(), torch.inference_mode():
            parts = torch.from_numpy(features).split(images_at_once)
            return np.concatenate([self._network(part.to(best_device())).cpu().numpy() for part in parts])
