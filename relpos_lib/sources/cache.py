"""Keep tensors on disk, so that a later read gives exactly what was stored, or nothing."""

import io
import warnings
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from uuid import uuid4

import torch
from torch import Tensor


def load(path: Path) -> dict[str, Tensor] | None:
    """Return what `store` wrote, or None if the file is missing or damaged."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    checksum, payload = content[:32], content[32:]
    if sha256(payload).digest() != checksum:
        return None
    return dict(torch.load(io.BytesIO(payload), weights_only=True))


def store(path: Path, tensors: dict[str, Tensor]) -> None:
    """Write under another name and then rename, so that no reader meets half a file."""
    buffer = io.BytesIO()
    torch.save(tensors, buffer)
    payload = buffer.getvalue()
    partial = path.with_suffix(f".{uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(sha256(payload).digest() + payload)
        partial.replace(path)
    except OSError as error:
        warnings.warn(f"the tables were fetched but cannot be cached: {error}", stacklevel=3)
    finally:
        with suppress(OSError):
            partial.unlink()
