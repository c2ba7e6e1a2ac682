"""Shaw's attention: one entry point that checks its arguments and picks a form."""

from collections.abc import Callable

import torch
from torch import Tensor

from relpos_lib.attention import forms
from relpos_lib.attention.autocast import autocast_input, is_autocasting, without_autocast
from relpos_lib.attention.banded import banded
from relpos_lib.attention.checks import check_inputs, check_size, check_table
from relpos_lib.attention.masks import check_key_mask
from relpos_lib.offsets import Clip, clip_sides
from relpos_lib.validation import one_of

FORMS: dict[str, Callable[..., Tensor]] = {
    "loop": forms.loop,
    "naive": forms.naive,
    "gather": forms.gather,
    "skew": forms.skew,
    "banded": banded,
}
METHODS = (*FORMS, "auto")


def shaw_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    key_table: Tensor | None = None,
    value_table: Tensor | None = None,
    *,
    k: Clip,
    causal: bool = False,
    key_mask: Tensor | None = None,
    method: str = "auto",
) -> Tensor:
    """Attention in which each key and value gains a vector chosen by its offset from the query.

    With `row = clip(j - i, -left, right) + left`, query `i` gives key `j` the score
    `query[i] · (key[j] + key_table[row]) / sqrt(dim)`, and its output is the softmax-weighted
    sum of `value[j] + value_table[row]`.

    Args:
        query: `[batch, heads, n_query, dim]`. Fewer queries than keys are the last positions.
        key: `[batch, heads, n_key, dim]`.
        value: Shaped like `key`.
        key_table: `[rows, dim]` or `[heads, rows, dim]` with `left + right + 1` rows, or None.
        value_table: Likewise.
        k: The clipping distance: one number for both sides, or `(left, right)`.
        causal: Whether each query ignores the keys after its own position.
        key_mask: Bool `[batch, n_key]`, True where a key may be attended to. A query that is
            left with no keys gets zeros.
        method: "loop", "naive", "gather", "skew", "banded", or "auto" for the fastest at this
            shape. All give the same result.

    Returns:
        The output, with the shape and dtype of `query` (under autocast, its dtype).
    """
    if is_autocasting(query):
        tensors = [autocast_input(x) for x in (query, key, value, key_table, value_table)]
        with without_autocast(query):
            return shaw_attention(*tensors, k=k, causal=causal, key_mask=key_mask, method=method)

    one_of("method", method, METHODS)
    left, right = clip_sides(k)
    if causal not in (True, False):
        raise TypeError(f"causal must be True or False, got {causal!r}")
    check_inputs(query, key, value)
    check_table("key_table", key_table, query, left, right)
    check_table("value_table", value_table, query, left, right)
    check_key_mask(key_mask, key.shape[0], key.shape[2])
    if query.numel() == 0:
        # Nothing to compute, but a backward pass must still reach every input.
        return query + sum(x.sum() for x in (key, value, key_table, value_table) if x is not None)

    # Drop the rows that no offset reaches, so that a large k costs nothing on a short input.
    reach = min(left, key.shape[2] - 1), 0 if causal else min(right, query.shape[2] - 1)
    if reach != (left, right):
        rows = slice(left - reach[0], left + reach[1] + 1)
        key_table = None if key_table is None else key_table[..., rows, :]
        value_table = None if value_table is None else value_table[..., rows, :]

    if method == "auto":
        method = fastest_method(query, key)
    check_size(method, query, key, value, key_table, value_table, rows=sum(reach) + 1)
    form = FORMS[method]
    if query.dtype in (torch.float32, torch.float64):
        return form(query, key, value, key_table, value_table, reach, causal, key_mask)
    # Half precision is too coarse for sums over many keys.
    tables = (None if x is None else x.float() for x in (key_table, value_table))
    output = form(query.float(), key.float(), value.float(), *tables, reach, causal, key_mask)
    return output.to(query.dtype)


def fastest_method(query: Tensor, key: Tensor) -> str:
    """The gather makes fewer calls to torch; the banded form does less for each pair."""
    batch, heads, n_query, _ = query.shape
    pairs = n_query * key.shape[2]
    small = n_query == 1 or pairs <= 2**12 or batch * heads * pairs <= 2**17
    return "gather" if small else "banded"
