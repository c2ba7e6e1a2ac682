"""Which keys a query may attend to, and the softmax over them."""

import torch
from torch import Tensor

from relpos_lib.offsets import offset_matrix


def allowed_keys(
    query: Tensor, key: Tensor, causal: bool, key_mask: Tensor | None
) -> Tensor | None:
    """Return a mask that broadcasts to `[batch, heads, n_query, n_key]`, or None for all keys."""
    allowed = None if key_mask is None else key_mask[:, None, None, :]
    if causal:
        past = offset_matrix(query.shape[-2], key.shape[-2], device=query.device) <= 0
        allowed = past if allowed is None else allowed & past
    return allowed


def masked_softmax(scores: Tensor, allowed: Tensor | None) -> Tensor:
    """Softmax over the allowed keys. A query with none gets zeros, as in torch's attention."""
    if allowed is None:
        return scores.softmax(-1)
    has_keys = allowed.any(-1, keepdim=True)
    return scores.masked_fill(~allowed & has_keys, -torch.inf).softmax(-1) * has_keys


def check_key_mask(key_mask: Tensor | None, batch: int, n_key: int) -> None:
    if key_mask is None:
        return
    if not isinstance(key_mask, Tensor) or key_mask.dtype != torch.bool:
        found = key_mask.dtype if isinstance(key_mask, Tensor) else type(key_mask).__name__
        raise TypeError(f"key_mask must be a bool tensor (True = may be attended to), got {found}")
    if key_mask.shape != (batch, n_key):
        raise ValueError(
            f"key_mask must be [batch, n_key] = [{batch}, {n_key}], got {list(key_mask.shape)}"
        )
