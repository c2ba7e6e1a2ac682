"""Let the reader bring a text, by path or by upload."""

from collections.abc import Callable
from os import PathLike
from typing import Any

import ipywidgets as widgets

from relpos_lib.explorers.controls import LABEL_STYLE
from relpos_lib.explorers.screen import Screen, frame, live_or_saved
from relpos_lib.figures import Bars, Picture
from relpos_lib.figures.lettering import word_label
from relpos_lib.figures.picture import Bundle
from relpos_lib.learning.text_task import TextTask
from relpos_lib.sources.text import MAX_BYTES, decode_text, load_text

COMMONEST = 24
VISIBLE = {" ": "␣", "\n": "¶", "\t": "→"}


class TextChooser:
    """`task` is the last text that was accepted; one that is refused leaves it in place."""

    def __init__(self, path: str | PathLike[str] | None) -> None:
        self._screen = Screen()
        self._use(*_read(path))
        self._path = widgets.Text(
            description="path",
            placeholder="my-book.txt, then Enter",
            continuous_update=False,
            style=LABEL_STYLE,
        )
        self._upload = widgets.FileUpload(
            description=f"Upload, at most {MAX_BYTES // 10**6} MB", layout={"width": "max-content"}
        )
        self._path.observe(lambda _: self._try(self._read_path), "value")
        self._upload.observe(lambda _: self._try(self._read_upload), "value")
        self._widget = frame([self._path, self._upload], self._screen)

    def _read_path(self) -> tuple[str | None, str]:
        # Windows's "Copy as path" adds quotation marks.
        return _read(self._path.value.strip().strip('"') or None)

    def _read_upload(self) -> tuple[str | None, str]:
        files = self._upload.value
        if isinstance(files, dict):  # ipywidgets 7
            files = [{"name": name, **file} for name, file in files.items()]
        return decode_text(files[-1]["content"], files[-1]["name"]), files[-1]["name"]

    def _try(self, read: Callable[[], tuple[str | None, str]]) -> None:
        with self._screen.reporting_errors():
            self._use(*read())

    def _use(self, text: str | None, name: str) -> None:
        self.task = task = TextTask(text)
        self.is_default = text is None
        counts = task.training.bincount()
        counts, symbols = counts.topk(min(COMMONEST, int(counts.count_nonzero())))
        labels = [word_label(VISIBLE.get(c, c), 0).replace("#0", "?") for c in task.decode(symbols)]
        size = f"{len(task.training) + len(task.held_out):,} characters"
        bars = Bars(
            100 * counts / len(task.training),
            xticks=labels,
            xlabel="character",
            ylabel="percent",
            title=f"The commonest of {task.symbols - 1} kinds, in {size}",
        )
        # The default text changes with Python's version, so its size stays out of the caption.
        what = name if text is None else f"{name}, {size}"
        caption = (
            f"The text is {what}. The first 90% is for training, and the last 10% is held out."
        )
        self._picture = Picture(bars, caption=caption, height=1.3)
        self._screen.show(self._picture)

    def _repr_mimebundle_(self, **_: Any) -> Bundle:
        return live_or_saved(self._widget, self._picture)


def text_chooser(path: str | PathLike[str] | None = None) -> TextChooser:
    """Choose the text to train on, starting from the file at `path` if one is given."""
    return TextChooser(path)


def _read(path: str | PathLike[str] | None) -> tuple[str | None, str]:
    return (None, "Python's built-in help") if path is None else (load_text(path), str(path))
