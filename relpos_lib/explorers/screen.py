"""The part of a widget that shows a picture, its caption, and any error."""

from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from typing import Any

import ipywidgets as widgets

from relpos_lib.figures import Picture
from relpos_lib.figures.canvas import Canvas
from relpos_lib.figures.picture import Bundle

WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"


class Screen:
    def __init__(self) -> None:
        self._canvas = Canvas()
        self.message, self.image = widgets.HTML(), widgets.HTML()
        self.widget = widgets.VBox([self.message, self.image])

    def show(self, picture: Picture) -> None:
        png = b64encode(self._canvas.show(picture.rows, picture.heights).png(small=False)).decode()
        self.image.value = (
            f'<img src="data:image/png;base64,{png}" alt="{escape(picture.alt)}" '
            f'style="max-width: 100%; display: block">{paragraph(picture.caption, "status")}'
        )

    @contextmanager
    def reporting_errors(self) -> Iterator[None]:
        """Show an error above the last good picture. In a callback, it would vanish unseen."""
        try:
            yield
        except Exception as error:
            expected = isinstance(error, ValueError | OSError)
            self.message.value = paragraph(f"⚠ {error if expected else repr(error)}", "alert")
        else:
            self.message.value = ""


def paragraph(text: str, role: str) -> str:
    """Mark up text so that it stays text: not HTML, and not mathematics either."""
    # MathJax looks for a pair of delimiters within one run of text, so each gets its own.
    inert = escape(text).replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")
    color = "var(--jp-error-color1, #b00020)" if role == "alert" else "inherit"
    style = f"max-width: 860px; line-height: 1.45; margin: 4px 0; color: {color}"
    return f'<p role="{role}" class="mathjax_ignore tex2jax_ignore" style="{style}">{inert}</p>'


def frame(controls: list[widgets.Widget], screen: Screen) -> widgets.Widget:
    layout = {"flex_flow": "row wrap", "max_width": "860px", "grid_gap": "0 16px"}
    box = widgets.VBox([widgets.Box(controls, layout=layout), screen.widget])
    box.add_class("relpos-explorer")
    return box


def widget_view(widget: widgets.Widget) -> dict[str, Any]:
    return {WIDGET_VIEW: {"model_id": widget.model_id, "version_major": 2, "version_minor": 0}}


def live_or_saved(widget: widgets.Widget, picture: Picture) -> Bundle:
    """One output with two faces: the widget while a kernel runs, the picture when none does."""
    data, metadata = picture._repr_mimebundle_()
    return data | widget_view(widget), metadata
