"""Read single tensors from a safetensors file, without reading the rest of it.

The format is an 8-byte length, a JSON header of that length, and then the tensors' bytes. The
safetensors library needs the whole file on disk; this needs only a way to read a range of bytes.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from math import prod
from pathlib import Path
from typing import Any, TypeAlias

import torch
from torch import Tensor

ReadRange: TypeAlias = Callable[[int, int], Iterable[bytes]]
"""Given a start and a length, yields those bytes in pieces."""
Progress: TypeAlias = Callable[[int, int], object]
"""Is told how many bytes have been read, and how many there are to read."""

MAX_BYTES = 100_000_000
"""The limit for the header, and for the tensors asked for together."""

_DTYPES = {"F64": torch.float64, "F32": torch.float32, "F16": torch.float16, "BF16": torch.bfloat16}


class BadTensorFile(ValueError):
    """The bytes are not a safetensors file, or not the one expected."""


class TensorFile:
    def __init__(self, name: str, read_range: ReadRange) -> None:
        self.name = name
        self._read_range = read_range
        length = int.from_bytes(b"".join(self._pieces(0, 8)), "little")
        self._data_start = 8 + length
        text = b"".join(self._pieces(8, length)) if 0 < length <= MAX_BYTES else b""
        try:
            self.header: dict[str, Any] = {**json.loads(text)}
        except (ValueError, TypeError):
            raise BadTensorFile(f"{name} is not a safetensors file") from None

    @classmethod
    def on_disk(cls, path: Path) -> "TensorFile":
        def read_range(start: int, length: int) -> Iterator[bytes]:
            with path.open("rb") as stream:
                stream.seek(start)
                yield stream.read(length)

        return cls(str(path), read_range)

    def read(self, names: list[str], progress: Progress | None = None) -> dict[str, Tensor]:
        """Return the named tensors in float32."""
        layouts = {name: self._layout(name) for name in names}
        done, total = 0, sum(length for *_, length in layouts.values())
        if total > MAX_BYTES:
            raise BadTensorFile(
                f"the tables in {self.name} take {total:,} bytes, and the limit is {MAX_BYTES:,}"
            )
        tensors = {}
        for name, (dtype, shape, start, length) in layouts.items():
            data = bytearray()
            for piece in self._pieces(self._data_start + start, length):
                data += piece
                done += len(piece)
                if progress:
                    progress(done, total)
            tensors[name] = torch.frombuffer(data, dtype=dtype).reshape(shape).float()
        return tensors

    def _layout(self, name: str) -> tuple[torch.dtype, list[int], int, int]:
        """A tensor's type, shape, start and length in bytes."""
        match self.header[name]:
            case {"dtype": str(kind)} if kind not in _DTYPES:
                raise BadTensorFile(
                    f"{name} in {self.name} is stored as {kind}; expected {', '.join(_DTYPES)}"
                )
            case {"dtype": str(kind), "shape": list(shape), "data_offsets": [int(start), int(end)]}:
                sane = 0 <= start < 2**48 and all(isinstance(n, int) and n > 0 for n in shape)
                dtype = _DTYPES[kind]
                if sane and end - start == prod(shape) * dtype.itemsize:
                    return dtype, shape, start, end - start
        raise BadTensorFile(f"the header of {self.name} is damaged at {name}")

    def _pieces(self, start: int, length: int) -> Iterator[bytes]:
        received = 0
        for piece in self._read_range(start, length):
            received += len(piece)
            yield piece
        if received != length:
            raise BadTensorFile(f"{self.name} is cut off, or is not a safetensors file")
