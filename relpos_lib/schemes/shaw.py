"""Shaw, Uszkoreit and Vaswani's scheme: trained vectors for clipped offsets."""

import torch
from torch import Tensor, nn

from relpos_lib.attention.shaw import shaw_attention
from relpos_lib.offsets import Clip, clip_sides, relative_index
from relpos_lib.schemes.base import Scheme
from relpos_lib.validation import fits


class Shaw(Scheme):
    """Add a vector for the clipped offset to each key, each value, or both.

    The heads share the tables unless `per_head` is set.
    """

    def __init__(
        self,
        heads: int,
        dim: int,
        *,
        k: Clip = 8,
        keys: bool = True,
        values: bool = True,
        per_head: bool = False,
    ) -> None:
        super().__init__(heads, dim)
        self.k = k
        rows = sum(clip_sides(k)) + 1
        shape = torch.Size((heads, rows, dim) if per_head else (rows, dim))
        fits("each table", shape.numel(), "use a smaller k")
        self.key_table = nn.Parameter(torch.randn(shape) / dim**0.5) if keys else None
        self.value_table = nn.Parameter(torch.randn(shape) / dim**0.5) if values else None

    def bias(self, query: Tensor, key: Tensor) -> Tensor | None:
        if self.key_table is None:
            return None
        index = relative_index(query.shape[-2], key.shape[-2], self.k, device=query.device)
        by_row: Tensor = query @ self.key_table.mT / self.dim**0.5
        return by_row.gather(-1, index.expand(*query.shape[:2], -1, -1))

    def attend(
        self, query: Tensor, key: Tensor, value: Tensor, causal: bool, key_mask: Tensor | None
    ) -> Tensor:
        tables = self.key_table, self.value_table
        return shaw_attention(
            query, key, value, *tables, k=self.k, causal=causal, key_mask=key_mask
        )
