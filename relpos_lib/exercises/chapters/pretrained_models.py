"""Chapter 11."""

from collections.abc import Callable

import torch
from torch import Tensor

from relpos_lib.exercises.kinds import Implementation, Prediction
from relpos_lib.exercises.mistakes import FLIPPED
from relpos_lib.exercises.trials import numbers
from relpos_lib.offsets import relative_index
from relpos_lib.schemes.t5 import t5_bucket


@Prediction(
    mistakes={
        "The sign is flipped: an offset is key minus query, j - i.": [72, 67, 64, 59, 44],
        "Left and right are exchanged. The clip of 64 is for the past.": [0, 5, 8, 13, 28],
        "Offset 0 is not the middle row: 64 rows come before it, 8 after.": [0, 33, 36, 41, 56],
        "The shift is missing: add the left clip to each.": [-64, -3, 0, 5, 8],
        "The offsets are not clipped. The rows run from 0 to 72.": [-36, 61, 64, 69, 84],
    },
    hints=[
        "Take the offsets j - i first, then clip them between -64 and 8.",
        "The clipped offsets are -64, -3, 0, 5 and 8, and offset -64 is row 0.",
    ],
)
def speech_rows() -> Tensor:
    return relative_index(121, 121, (64, 8))[100, [0, 97, 100, 105, 120]]


@Implementation(
    sizes={"reach": [1, 2, 3, 12, 40, 150], "heads": 1, "decoder": (False, True)},
    inputs=lambda reach, heads, decoder: (numbers(32, heads), reach, decoder),
    axes=("head", "offset + reach"),
    mistakes={
        **FLIPPED,
        "The causal flag is inverted: it is the decoder that is causal.": {"causal": (True, False)},
        "The decoder's table is read with the encoder's buckets.": {"causal": (False, False)},
        "The encoder's table is read with the decoder's buckets.": {"causal": (True, True)},
        "The last offset is missing: arange leaves out its upper end.": {"end": 0},
    },
    hints=[
        "The table's rows are buckets, not offsets. rp.t5_bucket turns one into the other.",
        "Index the table with rp.t5_bucket(torch.arange(-reach, reach + 1), causal=decoder), "
        "and transpose.",
    ],
)
def bias_by_offset(
    table: Tensor,
    reach: int,
    decoder: bool,
    *,
    sign: int = 1,
    causal: tuple[bool, bool] = (False, True),
    end: int = 1,
) -> Tensor:
    return table[t5_bucket(sign * torch.arange(-reach, reach + end), causal=causal[decoder])].T


@Implementation(
    sizes={"n": 2, "width": 2},
    inputs=lambda n, width: (numbers(n, width) + 0.05,),  # No row of zeros, which has no cosine.
    mistakes={
        "Those are dot products. Scale each row to length 1 first.": {"axis": None},
        "The columns are scaled to length 1. The position vectors are the rows.": {"axis": 0},
        "Each diagonal's sum is divided by n, but diagonal m has n - m entries.": {
            "pool": lambda diagonal, n: diagonal.sum() / n
        },
        "Each diagonal is summed. Take its mean.": {"pool": lambda diagonal, n: diagonal.sum()},
        "That is the similarity to position 0 alone. Average over the whole diagonal.": {
            "pool": lambda diagonal, n: diagonal[0]
        },
    },
    hints=[
        "If every row has length 1, then unit @ unit.T holds all the cosines.",
        "The pairs at distance m are similarity.diagonal(m). Stack the means of those.",
    ],
)
def similarity_by_distance(
    table: Tensor,
    *,
    axis: int | None = 1,
    pool: Callable[[Tensor, int], Tensor] = lambda diagonal, n: diagonal.mean(),
) -> list[Tensor]:
    unit = table if axis is None else torch.nn.functional.normalize(table, dim=axis)
    return [pool((unit @ unit.T).diagonal(m), len(table)) for m in range(len(table))]
