"""The four places where positions can enter attention."""

from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from relpos_lib.attention.masks import allowed_keys, masked_softmax
from relpos_lib.validation import fits, whole_number


class Scheme(nn.Module):
    """Attention with no positions. A position scheme overrides the step that it changes.

    A scheme is built as `MyScheme(heads, dim)`, where `dim` is the size of one head.
    Queries, keys and values are `[batch, heads, length, dim]`.
    """

    def __init__(self, heads: int, dim: int) -> None:
        super().__init__()
        self.heads = whole_number("heads", heads, 1)
        self.dim = whole_number("dim", dim, 1)

    def embed(self, x: Tensor, positions: Tensor) -> Tensor:
        """Act on the embeddings, `[batch, length, heads * dim]`, before the first layer."""
        return x

    def transform(self, x: Tensor, positions: Tensor) -> Tensor:
        """Act on the queries, and on the keys before they are cached."""
        return x

    def bias(self, query: Tensor, key: Tensor) -> Tensor | None:
        """Return what to add to the scaled scores, `[batch, heads, n_query, n_key]`.

        Any shape that broadcasts to that will do. The queries are the last `n_query` positions.
        """
        return None

    def attend(
        self, query: Tensor, key: Tensor, value: Tensor, causal: bool, key_mask: Tensor | None
    ) -> Tensor:
        """Mix the values. Only a scheme that changes them needs to override this."""
        n_query, n_key = query.shape[-2], key.shape[-2]
        bias = self._checked_bias(query, key)
        if bias is None and key_mask is None and (n_query == n_key or n_query == 1 or not causal):
            return scaled_dot_product_attention(query, key, value, is_causal=causal and n_query > 1)
        mask = allowed_keys(query, key, causal, key_mask)
        if bias is not None:
            mask = bias if mask is None else bias.masked_fill(~mask, float("-inf"))
        return scaled_dot_product_attention(query, key, value, mask)

    def weights(self, query: Tensor, key: Tensor, causal: bool) -> Tensor:
        """Return the attention weights that `attend` uses, for looking at."""
        fits("the attention weights", query.shape[:-1].numel() * key.shape[-2])
        scores = query @ key.mT / self.dim**0.5
        bias = self._checked_bias(query, key)
        scores = scores if bias is None else scores + bias
        return masked_softmax(scores, allowed_keys(query, key, causal, None))

    def _checked_bias(self, query: Tensor, key: Tensor) -> Tensor | None:
        bias = self.bias(query, key)
        if bias is None:
            return None
        full = (*query.shape[:-1], key.shape[-2])
        sizes = zip(reversed(bias.shape), reversed(full), strict=False)
        if bias.ndim > 4 or any(size not in (1, wanted) for size, wanted in sizes):
            raise ValueError(
                f"{type(self).__name__}.bias returned shape {list(bias.shape)}; expected one that "
                f"broadcasts to [batch, heads, n_query, n_key] = {list(full)}"
            )
        # The fused kernel wants four axes.
        return bias.to(query).reshape((1,) * (4 - bias.ndim) + bias.shape)
