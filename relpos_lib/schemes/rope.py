"""Rotary position embedding: turn pairs of coordinates in proportion to the position."""

import math

import torch
from torch import Tensor

from relpos_lib.schemes.absolute import angles
from relpos_lib.schemes.base import Scheme
from relpos_lib.validation import one_of

LAYOUTS = ("half", "interleaved")


def rope(x: Tensor, positions: Tensor, *, layout: str, base: float = 10000.0) -> Tensor:
    """Turn pair `p` of each vector in `x`, `[..., n, dim]`, by `position * base**(-2p / dim)`.

    Layout "half" pairs coordinate `p` with `p + dim / 2`; "interleaved" pairs `2p` with `2p + 1`.
    """
    if not isinstance(x, Tensor) or not x.is_floating_point():
        raise TypeError("x must be a floating-point tensor")
    positions = torch.as_tensor(positions, device=x.device)
    if x.ndim < 2 or positions.shape != x.shape[-2:-1]:
        raise ValueError(
            "expected x [..., n, dim] and positions [n], "
            f"got {list(x.shape)} and {list(positions.shape)}"
        )
    first, second = _split(x, layout)
    angle = angles(positions, x.shape[-1], _positive("base", base), x.dtype)
    cos, sin = angle.cos(), angle.sin()
    return _join(first * cos - second * sin, first * sin + second * cos, layout).to(x.dtype)


def convert_rope_layout(x: Tensor, *, to: str) -> Tensor:
    """Reorder the last axis of `x`, one head's coordinates, from the other layout to `to`."""
    one_of("layout", to, LAYOUTS)
    return _join(*_split(x, "interleaved" if to == "half" else "half"), to)


class RoPE(Scheme):
    """Rotate queries and keys. A `stretch` above 1 interpolates: positions are divided by it."""

    def __init__(
        self,
        heads: int,
        dim: int,
        *,
        layout: str = "half",
        base: float = 10000.0,
        stretch: float = 1.0,
    ) -> None:
        super().__init__(heads, dim)
        self.layout, self.base, self.stretch = layout, base, stretch
        self.transform(torch.zeros(1, dim), torch.zeros(1))  # Refuse bad settings now.

    def transform(self, x: Tensor, positions: Tensor) -> Tensor:
        exact = positions.to(torch.promote_types(x.dtype, torch.float32))
        squeezed = exact / _positive("stretch", self.stretch)
        return rope(x, squeezed, layout=self.layout, base=self.base)


def _split(x: Tensor, layout: str) -> tuple[Tensor, Tensor]:
    one_of("layout", layout, LAYOUTS)
    pairs, odd = divmod(x.shape[-1], 2)
    if odd:
        raise ValueError(f"expected an even number of coordinates to pair up, got {x.shape[-1]}")
    return (x[..., :pairs], x[..., pairs:]) if layout == "half" else (x[..., ::2], x[..., 1::2])


def _join(first: Tensor, second: Tensor, layout: str) -> Tensor:
    return torch.stack([first, second], -2 if layout == "half" else -1).flatten(-2)


def _positive(name: str, value: float) -> float:
    if not 0 < value < math.inf:
        raise ValueError(f"{name} must be a positive number, got {value!r}")
    return value
