"""What the tiny models are asked to do. A task draws inputs and one target for each position."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from torch import Generator, Tensor

NO_TARGET = -100


@dataclass(frozen=True)
class Budget:
    """The model size and training that every encoding gets on a task."""

    layers: int = 1
    width: int = 32
    heads: int = 2
    steps: int = 300
    batch: int = 32
    learning_rate: float = 0.01


class Task(ABC):
    symbols = 16
    shortest = 1
    budget = Budget()

    @abstractmethod
    def draw(self, batch: int, length: int, generator: Generator) -> tuple[Tensor, Tensor]:
        """Return training inputs and targets, both `[batch, length]`."""

    def draw_test(self, batch: int, length: int, generator: Generator) -> tuple[Tensor, Tensor]:
        return self.draw(batch, length, generator)


class Lookup(Task):
    """Random symbols, where each target is a copy of the symbol at some earlier position."""

    @abstractmethod
    def source(self, tokens: Tensor, positions: Tensor) -> Tensor:
        """Return the position that each target copies, or a negative number for none."""

    def draw(self, batch: int, length: int, generator: Generator) -> tuple[Tensor, Tensor]:
        tokens = torch.randint(self.symbols, (batch, length), generator=generator)
        source = self.source(tokens, torch.arange(length).expand(batch, length))
        return tokens, tokens.gather(1, source.clamp(min=0)).masked_fill(source < 0, NO_TARGET)


class CopyBack(Lookup):
    """Name the token three places back."""

    shortest = 4

    def source(self, tokens: Tensor, positions: Tensor) -> Tensor:
        return positions - 3


class Pointer(Lookup):
    """Name the token `1 + t % 4` places back, where `t` is the current token."""

    shortest = 5

    def source(self, tokens: Tensor, positions: Tensor) -> Tensor:
        return positions - (1 + tokens % 4)


class FirstToken(Lookup):
    """Name the token at position 0."""

    def source(self, tokens: Tensor, positions: Tensor) -> Tensor:
        return torch.zeros_like(positions)


class MarkerDistance(Task):
    """Say how far back the last marker is. The marker, symbol 0, comes every 5 to 8 tokens."""

    def draw(self, batch: int, length: int, generator: Generator) -> tuple[Tensor, Tensor]:
        gaps = torch.randint(5, 9, (batch, length // 5 + 1), generator=generator)
        markers = gaps.cumsum(1) - gaps[:, :1]
        positions = torch.arange(length).repeat(batch, 1)
        latest = markers.gather(1, torch.searchsorted(markers, positions, right=True) - 1)
        fillers = torch.randint(1, self.symbols, (batch, length), generator=generator)
        return fillers.masked_fill(latest == positions, 0), positions - latest


TASKS: dict[str, Task] = {
    "copy_back": CopyBack(),
    "pointer": Pointer(),
    "first_token": FirstToken(),
    "marker_distance": MarkerDistance(),
}
