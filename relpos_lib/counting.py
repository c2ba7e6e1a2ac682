"""What training at one length shows a model, counted in closed form."""

from dataclasses import dataclass
from itertools import pairwise

from relpos_lib.offsets import Clip, clip_sides
from relpos_lib.validation import whole_number

MAX_LISTED_ROWS = 2**20


@dataclass(frozen=True)
class PairCount:
    """How many of the query-key pairs at the test length never came up in training."""

    unseen: int
    total: int

    @property
    def fraction(self) -> float:
        return self.unseen / self.total


def unseen_pairs(train_length: int, test_length: int, *, causal: bool = False) -> PairCount:
    """Count the test pairs `(i, j)` in which a position lies beyond the training length."""
    train_length, test_length = _lengths(train_length, test_length)
    total = _pairs(test_length, causal)
    return PairCount(total - _pairs(min(train_length, test_length), causal), total)


def unseen_offsets(
    train_length: int, test_length: int, *, k: Clip | None = None, causal: bool = False
) -> PairCount:
    """Count the test pairs whose offset, clipped at `k` if given, never came up in training."""
    train_length, test_length = _lengths(train_length, test_length)
    left, right = (test_length, test_length) if k is None else clip_sides(k)
    # Offsets too far for training fill a triangle in each corner, unless clipping renames them.
    corner = _triangle(test_length - train_length)
    sides = [left] if causal else [left, right]
    unseen = sum(corner for side in sides if side >= train_length)
    return PairCount(unseen, _pairs(test_length, causal))


def row_usage(length: int, k: Clip, *, causal: bool = False) -> list[int]:
    """Count, for each table row, the pairs in one sequence that read it."""
    length = whole_number("length", length, 1)
    left, right = clip_sides(k)
    whole_number("the number of table rows", left + right + 1, 1, MAX_LISTED_ROWS)

    def pairs_up_to(offset: int) -> int:
        if causal or offset <= 0:
            return _triangle(length + min(offset, 0))
        return length**2 - _triangle(length - offset - 1)

    running = [0, *map(pairs_up_to, range(-left, right)), _pairs(length, causal)]
    return [after - before for before, after in pairwise(running)]


def _lengths(train_length: int, test_length: int) -> tuple[int, int]:
    return (
        whole_number("train_length", train_length, 1),
        whole_number("test_length", test_length, 1),
    )


def _pairs(length: int, causal: bool) -> int:
    return _triangle(length) if causal else length**2


def _triangle(side: int) -> int:
    return side * (side + 1) // 2 if side > 0 else 0
