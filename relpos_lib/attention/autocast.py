"""Under autocast, cast the inputs once, as torch's own attention does, and nothing after that."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor


def is_autocasting(x: object) -> bool:
    return (
        isinstance(x, Tensor)
        and torch.amp.is_autocast_available(device := x.device.type)
        and torch.is_autocast_enabled(device)
    )


def autocast_input(x: Any) -> Any:
    """Cast a tensor if autocast would. Anything else is left for the argument checks."""
    if is_autocasting(x) and x.is_floating_point() and x.dtype != torch.float64:
        return x.to(torch.get_autocast_dtype(x.device.type))
    return x


def without_autocast(x: Tensor) -> AbstractContextManager[object]:
    return torch.autocast(x.device.type, enabled=False) if is_autocasting(x) else nullcontext()
