"""Argument checks whose messages say what was expected."""

from collections.abc import Collection
from operator import index
from typing import Any

MAX_ELEMENTS = 2**29
"""The most numbers that the library will put in one intermediate tensor (2 GB in float32)."""


def whole_number(name: str, value: Any, minimum: int, maximum: int | None = None) -> int:
    """Return `value` as an int, if it is a whole number in the allowed range."""
    try:
        number = None if isinstance(value, bool) else index(value)
    except TypeError:
        number = None
    if number is None:
        raise TypeError(f"{name} must be a whole number, got {value!r}")
    if number < minimum or (maximum is not None and number > maximum):
        allowed = f"at least {minimum}" if maximum is None else f"from {minimum} to {maximum:,}"
        raise ValueError(f"{name} must be {allowed}, got {number:,}")
    return number


def one_of(name: str, value: object, options: Collection[str]) -> None:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"unknown {name} {value!r}; expected one of {', '.join(options)}")


def fits(what: str, elements: int, advice: str = "use a shorter length") -> None:
    """Refuse a tensor beyond the size limit before any memory is asked for."""
    if elements > MAX_ELEMENTS:
        raise ValueError(
            f"{what} would hold {elements:,} numbers, and the limit is {MAX_ELEMENTS:,}; {advice}"
        )
