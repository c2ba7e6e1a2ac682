"""How the banded form cuts attention into blocks of queries, and lays out each block's scores.

A block keeps its scores with one column per offset. Clipping then divides the columns into three
runs, and table rows are spread over them, or collected from them, with no index. The same memory,
read with rows one entry shorter, has one column per key: this is the skew, without a copy.

    by offset               by key          L  far left: the first table row
    . . . L L a b c R R     L L a b c R R   R  far right: the last table row
    . . L L L a b c R .     L L L a b c R   abc  the band: a table row each
    . L L L L a b c . .     L L L L a b c   .  a gap: no key at this offset
"""

from collections.abc import Iterator

import torch
from torch import Tensor

LONG = 1024
"""Up to this many keys, a block scores them all itself and spares the backward pass a product."""
SHORT_BLOCK, LONG_BLOCK = 128, 256
"""Queries in a block. More make faster products; fewer leave less room to the gaps."""
CACHED_SCORES = 2**19
"""A block takes as many heads as keep its scores within about this many numbers."""


class Block:
    """Some queries, the near keys that they score here, and the far keys left to the kernel."""

    def __init__(
        self, heads: slice, queries: range, shift: int, n_key: int, k: tuple[int, int], causal: bool
    ) -> None:
        left, right = k
        first, end = queries.start + shift, queries.stop + shift  # the queries' positions
        visible = end if causal else n_key
        start, stop = 0, visible
        if n_key > LONG:
            start, stop = max(first - left, 0), min(end + right, visible)

        self.queries = heads, slice(queries.start, queries.stop)
        self.near = heads, slice(start, stop)
        sides = (0, 0, start), (left + right, stop, visible)
        self.far = [(slice(row, row + 1), (heads, slice(a, b))) for row, a, b in sides if a < b]
        """For each side that has far keys: the table row that they share, and the keys."""

        self.causal = causal
        self.height, self.n_near = len(queries), stop - start
        self.width = self.height + self.n_near + 1
        row_0 = end - start - left  # the column of offset -left, which may lie outside
        self.band = max(row_0, 0), min(row_0 + left + right + 1, self.width)
        self.band_rows = slice(self.band[0] - row_0, self.band[1] - row_0)

    def spread(self, by_row: Tensor) -> Tensor:
        """Give each offset the number of its table row."""
        by_offset = by_row.new_empty(by_row.shape[0], self.height, self.width)
        far_left, band, far_right = by_offset.tensor_split(self.band, -1)
        far_left.copy_(by_row[..., :1])
        band.copy_(by_row[..., self.band_rows])
        far_right.copy_(by_row[..., -1:])
        return by_offset

    def collect(self, by_offset: Tensor, by_row: Tensor) -> None:
        """Write into `by_row`, which holds zeros, the sum over each table row's offsets."""
        far_left, band, far_right = by_offset.tensor_split(self.band, -1)
        by_row[..., self.band_rows] = band
        by_row[..., 0].add_(far_left.sum(-1))
        if not self.causal:
            by_row[..., -1].add_(far_right.sum(-1))

    def by_key(self, by_offset: Tensor) -> Tensor:
        """Return a view with one column for each near key."""
        return self._skewed(by_offset, self.height, self.n_near, start=self.height)

    def hide_missing_keys(self, scores: Tensor) -> None:
        """Give no weight to the gaps, nor to the future if attention is causal."""
        self._skewed(scores, self.height + 1, self.height, start=0).fill_(-torch.inf)
        if self.causal:
            scores[..., self.band[1] :] = -torch.inf

    def _skewed(self, by_offset: Tensor, rows: int, columns: int, start: int) -> Tensor:
        strides = self.height * self.width, self.width - 1, 1
        return by_offset.as_strided((by_offset.shape[0], rows, columns), strides, start)


def block_size(n_query: int, n_key: int, k: tuple[int, int]) -> tuple[int, int]:
    """Return the most heads, and the most queries, in one block."""
    height = min(LONG_BLOCK if n_key > LONG else SHORT_BLOCK, n_query)
    n_near = min(height + sum(k), n_key) if n_key > LONG else n_key
    return max(CACHED_SCORES // (height * (height + n_near)), 1), height


def blocks(
    n_heads: int, n_query: int, n_key: int, k: tuple[int, int], causal: bool
) -> Iterator[Block]:
    """Cover every query of every head. A causal `k` must be `(left, 0)`."""
    together, height = block_size(n_query, n_key, k)
    for head in range(0, n_heads, together):
        for first in range(0, n_query, height):
            queries = range(first, min(first + height, n_query))
            yield Block(slice(head, head + together), queries, n_key - n_query, n_key, k, causal)
