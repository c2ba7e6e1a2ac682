"""Relative position encoding in transformers: the library behind the course."""

from relpos_lib.counting import row_usage, unseen_offsets, unseen_pairs
from relpos_lib.offsets import offset_matrix, relative_index

__all__ = ["offset_matrix", "relative_index", "row_usage", "unseen_offsets", "unseen_pairs"]
