"""The schemes by name. Adding one takes a class and a line here."""

from collections.abc import Callable
from functools import partial

from relpos_lib.offsets import Clip, clip_sides
from relpos_lib.schemes.absolute import Learned, Sinusoidal
from relpos_lib.schemes.alibi import ALiBi
from relpos_lib.schemes.base import Scheme
from relpos_lib.schemes.rope import RoPE
from relpos_lib.schemes.shaw import Shaw
from relpos_lib.schemes.t5 import T5
from relpos_lib.schemes.xl import TransformerXL
from relpos_lib.validation import one_of

Encoding = str | Callable[[int, int], Scheme]
"""A scheme's name, or anything that builds a scheme from `(heads, dim)`, such as its class."""


def named_schemes(k: Clip = 8, causal: bool = True) -> dict[str, Callable[[int, int], Scheme]]:
    return {
        "none": Scheme,
        "learned": Learned,
        "sinusoidal": Sinusoidal,
        "shaw": partial(Shaw, k=k),
        "shaw_keys": partial(Shaw, k=k, values=False),
        "shaw_values": partial(Shaw, k=k, keys=False),
        "t5": partial(T5, causal=causal),
        "alibi": ALiBi,
        "xl": TransformerXL,
        "rope": RoPE,
    }


def build_scheme(encoding: Encoding, heads: int, dim: int, k: Clip, causal: bool) -> Scheme:
    clip_sides(k)
    if isinstance(encoding, Scheme):
        name = type(encoding).__name__
        raise TypeError(f"each layer builds its own scheme: pass the class {name}, not an instance")
    if not callable(encoding):
        schemes = named_schemes(k, causal)
        one_of("encoding", encoding, schemes)
        encoding = schemes[encoding]
    scheme = encoding(heads, dim)
    if not isinstance(scheme, Scheme):
        raise TypeError(f"encoding must build a relpos_lib.Scheme, got {type(scheme).__name__}")
    return scheme
