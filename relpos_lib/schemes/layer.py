"""A multi-head self-attention layer that takes any position scheme."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from relpos_lib.attention.masks import check_key_mask
from relpos_lib.offsets import Clip
from relpos_lib.schemes.names import Encoding, build_scheme
from relpos_lib.validation import fits, whole_number


@dataclass(eq=False)
class KeyValueCache:
    """The keys and values that one layer has seen so far, for decoding step by step."""

    key: Tensor | None = None
    value: Tensor | None = None

    @property
    def length(self) -> int:
        return 0 if self.key is None else self.key.shape[-2]

    def _followed_by(self, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        if self.key is None or self.value is None:
            return key, value
        if len(key) != len(self.key):
            raise ValueError(f"the cache holds a batch of {len(self.key)}, got {len(key)}")
        return torch.cat([self.key, key], -2), torch.cat([self.value, value], -2)


class MultiHeadAttention(nn.Module):
    """Self-attention from `[batch, length, width]` to the same shape.

    `encoding` is a scheme's name, or a callable that builds one from `(heads, dim)`; `k` is for
    the names that begin with "shaw". Absolute schemes act before the first layer, not in it:
    with those, pass the embeddings through `layer.scheme.embed(x, positions)` first.
    """

    def __init__(
        self,
        width: int,
        heads: int,
        encoding: Encoding = "shaw",
        *,
        k: Clip = 8,
        causal: bool = False,
    ) -> None:
        super().__init__()
        width, heads = whole_number("width", width, 1), whole_number("heads", heads, 1)
        if width % heads:
            raise ValueError(f"width must be a multiple of heads, got {width} and {heads}")
        fits("the projections", 3 * width * width, "use a smaller width")
        self.width, self.heads, self.causal = width, heads, causal
        self.project_in = nn.Linear(width, 3 * width)
        self.project_out = nn.Linear(width, width)
        self.scheme = build_scheme(encoding, heads, width // heads, k, causal)

    def forward(
        self, x: Tensor, *, key_mask: Tensor | None = None, cache: KeyValueCache | None = None
    ) -> Tensor:
        """Attend. With a `cache`, `x` holds only the new tokens and `key_mask` covers them all."""
        start = 0 if cache is None else cache.length
        query, key, value = self._project(x, start)
        check_key_mask(key_mask, len(x), start + x.shape[1])
        if cache is not None:
            key, value = cache._followed_by(key, value)
        mixed = self.scheme.attend(query, key, value, self.causal, key_mask)
        if cache is not None:
            cache.key, cache.value = key, value  # Only now, so that an error leaves it whole.
        output: Tensor = self.project_out(mixed.transpose(1, 2).flatten(2))
        return output

    def weights(self, x: Tensor) -> Tensor:
        """Return the attention weights for `x`, `[batch, heads, length, length]`."""
        query, key, _ = self._project(x, 0)
        return self.scheme.weights(query, key, self.causal)

    def _project(self, x: Tensor, start: int) -> tuple[Tensor, Tensor, Tensor]:
        if x.ndim != 3 or x.shape[-1] != self.width:
            raise ValueError(f"x must be [batch, length, {self.width}], got {list(x.shape)}")
        parts = self.project_in(x).unflatten(-1, (3, self.heads, self.width // self.heads))
        query, key, value = (part.transpose(1, 2) for part in parts.unbind(2))
        positions = torch.arange(start, start + x.shape[1], device=x.device)
        return self.scheme.transform(query, positions), self.scheme.transform(key, positions), value
