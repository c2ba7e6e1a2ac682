"""Running a notebook's cells in a fresh kernel of this Python environment."""

import os
from ast import literal_eval
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbformat import NotebookNode, v4

CELL_TIMEOUT_SECONDS = 900


def run_notebook(notebook: NotebookNode, folder: Path, then: str) -> Any:
    """Run `notebook` in `folder` on one thread, filling in its outputs, and run `then` after it.

    The code in `then` prints a Python literal, whose value is returned. A failing cell raises
    nbclient's `CellExecutionError`.
    """
    with TemporaryDirectory() as sockets:
        client = NotebookClient(
            notebook,
            km=_kernel_manager(Path(sockets)),
            timeout=CELL_TIMEOUT_SECONDS,
            coalesce_streams=True,
            record_timing=False,
            store_widget_state=False,
        )
        notebook.cells.append(v4.new_code_cell(then))
        try:
            client.execute(cwd=folder, env=os.environ | {"OMP_NUM_THREADS": "1"}, cleanup_kc=True)
        finally:
            last = notebook.cells.pop()
    printed = "".join(output.text for output in last.outputs if output.get("name") == "stdout")
    return literal_eval(printed)


def _kernel_manager(sockets: Path) -> AsyncKernelManager:
    # With no folders to search, a "python3" kernel of some other environment cannot be picked.
    manager = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    if os.name == "posix":  # over TCP, the kernel warns that it is unencrypted
        manager.transport, manager.ip = "ipc", str(sockets / "kernel")
    return manager
