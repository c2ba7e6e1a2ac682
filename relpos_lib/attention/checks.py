"""What `shaw_attention` expects of its arguments, and how large a case each form will take."""

import torch
from torch import Tensor

from relpos_lib.validation import fits

MAX_PAIRS = 2**36
"""Query-key pairs over all heads and the batch. This many take several minutes on one core."""
MAX_LOOP_PAIRS = 2**21
"""The loop takes about a minute over this many pairs."""
MAX_RECORDED_LOOP_PAIRS = 2**18
"""For a gradient it also keeps kilobytes of each pair, and gigabytes of this many."""


def check_inputs(query: Tensor, key: Tensor, value: Tensor) -> None:
    for name, tensor in (("query", query), ("key", key), ("value", value)):
        _check_like_query(name, tensor, query)
        if tensor.ndim != 4:
            raise ValueError(
                f"{name} must be [batch, heads, length, dim], got {list(tensor.shape)}"
            )
    batch, heads, n_query, dim = query.shape
    n_key = key.shape[2]
    if key.shape != (batch, heads, n_key, dim):
        raise ValueError(
            f"key must be [batch, heads, n_key, dim] = [{batch}, {heads}, n_key, {dim}] "
            f"to match query, got {list(key.shape)}"
        )
    if value.shape != key.shape:
        raise ValueError(
            f"value must be shaped like key, {list(key.shape)}, got {list(value.shape)}"
        )
    if n_query > n_key:
        raise ValueError(
            f"expected no more queries than keys, got {n_query} queries and {n_key} keys"
        )


def check_table(name: str, table: Tensor | None, query: Tensor, left: int, right: int) -> None:
    if table is None:
        return
    _check_like_query(name, table, query)
    heads, rows, dim = query.shape[1], left + right + 1, query.shape[3]
    if table.shape not in ((rows, dim), (heads, rows, dim)):
        raise ValueError(
            f"{name} must be [rows, dim] = [{rows}, {dim}] or [heads, rows, dim] = "
            f"[{heads}, {rows}, {dim}], with one row for each offset from {-left} to {right}; "
            f"got {list(table.shape)}"
        )


def check_size(
    method: str, query: Tensor, key: Tensor, value: Tensor, *tables: Tensor | None, rows: int
) -> None:
    """Refuse a case whose largest intermediate tensor, or whose work, is beyond the limit."""
    batch, heads, n_query, dim = query.shape
    n_key = key.shape[2]
    if method == "banded":
        _check_pairs(method, batch * heads * n_query * n_key, MAX_PAIRS, "use a shorter length")
        fits("the scores of the table rows", batch * heads * n_query * rows, "use a smaller k")
        return
    advice = 'use method="banded" or a shorter length'
    per_pair = batch * heads
    if method == "loop":
        recorded = needs_gradient(query, key, value, *tables)
        limit = MAX_RECORDED_LOOP_PAIRS if recorded else MAX_LOOP_PAIRS
        _check_pairs(method, n_query * n_key, limit, advice)
        per_pair *= dim
    elif method == "naive":
        vectors = (table[..., 0, :].numel() for table in tables if table is not None)
        per_pair = max([per_pair, *vectors])
    columns = n_query + n_key if method == "skew" else max(n_key, rows)
    fits(f'method "{method}"', per_pair * n_query * columns, advice)


def needs_gradient(*tensors: Tensor | None) -> bool:
    return torch.is_grad_enabled() and any(x is not None and x.requires_grad for x in tensors)


def _check_pairs(method: str, pairs: int, limit: int, advice: str) -> None:
    if pairs > limit:
        raise ValueError(
            f'method "{method}" would score {pairs:,} query-key pairs, '
            f"and its limit is {limit:,}; {advice}"
        )


def _check_like_query(name: str, tensor: Tensor, query: Tensor) -> None:
    if not isinstance(tensor, Tensor) or not tensor.is_floating_point():
        found = tensor.dtype if isinstance(tensor, Tensor) else type(tensor).__name__
        raise TypeError(f"{name} must be a floating-point tensor, got {found}")
    if tensor.dtype != query.dtype:
        raise TypeError(f"{name} must have the dtype of query, {query.dtype}, got {tensor.dtype}")
    if tensor.device != query.device:
        raise ValueError(
            f"{name} must be on the device of query, {query.device}, got {tensor.device}"
        )
