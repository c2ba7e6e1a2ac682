"""Stand-ins for trained weights: repeatable random vectors for words and offsets."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from zlib import crc32

import torch
from torch import Tensor

SENTENCE = "the cat sat on the mat"
DIM = 16
MOST_WORDS = 512
MOST_CHARACTERS = 20_000

# Chinese and Japanese are written without spaces, so each of their characters is a token.
_UNSPACED = "\u3001-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+")


def words_of(sentence: str) -> list[str]:
    if len(sentence) > MOST_CHARACTERS:
        raise ValueError(
            f"The sentence has {len(sentence):,} characters; the limit is {MOST_CHARACTERS:,}."
        )
    words = _WORD.findall(unicodedata.normalize("NFC", sentence))
    if not words:
        raise ValueError("The sentence is empty; type at least one word.")
    if len(words) > MOST_WORDS:
        raise ValueError(f"The sentence has {len(words):,} words; the limit is {MOST_WORDS}.")
    return words


def quoted(word: str) -> str:
    return f"“{word if len(word) <= 24 else word[:23] + '…'}”"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def vectors(role: str, names: Iterable[object]) -> Tensor:
    """Return one vector for each name, `[names, DIM]`. The same name always gets the same one."""
    return torch.stack([_vector(f"{role} {name}") for name in names])


def offset_table(k: int) -> Tensor:
    """Return a table for clipping distance `k`. An offset keeps its vector as `k` moves."""
    return vectors("offset", range(-k, k + 1))


def diagonal_spread(matrix: Tensor) -> float:
    """Return the largest step between neighbors on any diagonal: zero for a Toeplitz matrix."""
    steps = (matrix[1:, 1:] - matrix[:-1, :-1]).abs()
    return float(steps.max()) if steps.numel() else 0.0


@lru_cache(maxsize=8192)
def _vector(name: str) -> Tensor:
    generator = torch.Generator().manual_seed(crc32(name.encode(errors="replace")))
    # Double precision gives the same numbers on every processor.
    return torch.randn(DIM, generator=generator, dtype=torch.float64).float()
