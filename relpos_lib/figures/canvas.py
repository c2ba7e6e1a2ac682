"""Panels onto a matplotlib figure that is reused from one frame to the next.

Making axes and ticks, and fitting a layout around them, is most of what a new figure costs.
So the axes are kept, and the layout is arithmetic on the margins that each panel asks for.
"""

import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from relpos_lib.figures.panel import Panel, inches, text_width
from relpos_lib.figures.style import can_draw, settings

WIDTH = 8.6
SCREEN_DPI = 100
CAPTION_COLUMNS = 118
CAPTION_LINE = 0.18

Box = tuple[float, float, float, float]
"""Left, top, width and height in inches, from the upper left corner of the figure."""


class Canvas:
    def __init__(self, dpi: int = SCREEN_DPI) -> None:
        with rc_context(settings()):
            self.figure = Figure(dpi=dpi, layout="none")
        self._agg = FigureCanvasAgg(self.figure)

    @contextmanager
    def showing(
        self, rows: Sequence[Sequence[Panel]], heights: Sequence[float], caption: str = ""
    ) -> Iterator[Figure]:
        """Lay out and fill the figure, and keep the course's style on while it is rendered."""
        boxes, top = [], 0.0
        for row, height in zip(rows, heights, strict=True):
            row_boxes, top = _place_row(row, top, height)
            boxes += row_boxes
        drawable = "".join(c if can_draw(c) else "?" for c in caption)
        lines = textwrap.wrap(drawable, CAPTION_COLUMNS)
        total = round(top + CAPTION_LINE * len(lines) + 0.08 * bool(lines), 2)
        with rc_context(settings()):
            self.figure.set_size_inches(WIDTH, total)
            self.figure.texts.clear()
            for count, line in enumerate(lines):
                y = 1 - (top + CAPTION_LINE * (count + 0.85)) / total
                self.figure.text(0.012, y, line, size=9.5)
            panels = [panel for row in rows for panel in row]
            for ax, panel, box in zip(self._axes(len(panels)), panels, boxes, strict=True):
                left, down, width, height = box
                ax.set_position(
                    (left / WIDTH, 1 - (down + height) / total, width / WIDTH, height / total)
                )
                _fill(ax, panel)
            yield self.figure

    def png(self, *, small: bool) -> bytes:
        """Render the figure: `small` for a file that is kept, otherwise as fast as possible."""
        self._agg.draw()  # type: ignore[no-untyped-call]
        image = Image.fromarray(np.asarray(self._agg.buffer_rgba())).convert("RGB")  # type: ignore[no-untyped-call]
        file = BytesIO()
        if small:
            image.quantize(256, Image.Quantize.MAXCOVERAGE).save(file, "png", optimize=True)
        else:
            image.save(file, "png", compress_level=1)
        return file.getvalue()

    def _axes(self, count: int) -> list[Axes]:
        for spare in self.figure.axes[count:]:
            spare.remove()
        while len(self.figure.axes) < count:
            ax = self.figure.add_axes((0, 0, 1, 1))
            ax.set_autoscale_on(False)
            ax.spines[["top", "right"]].set_visible(False)
        return self.figure.axes


def _place_row(row: Sequence[Panel], top: float, height: float) -> tuple[list[Box], float]:
    """Share the width among a row's panels; return their boxes and where the row ends."""
    margins = [panel.margins for panel in row]
    free = WIDTH - sum(margin.left + margin.right for margin in margins)
    squares = sum(panel.square for panel in row)
    shares = sum(panel.width for panel in row if not panel.square)
    if squares:
        height = min(height, free / (squares + shares))
    free -= squares * height
    widths = [height if panel.square else free * panel.width / shares for panel in row]
    gap = 0 if shares else min(0.4, free / len(row))
    left = 0 if shares else (free - gap * (len(row) - 1)) / 2
    top += max(margin.top for margin in margins)
    boxes = []
    for margin, width in zip(margins, widths, strict=True):
        boxes.append((left + margin.left, top, width, height))
        left += margin.left + width + margin.right + gap
    return boxes, top + height + max(margin.bottom for margin in margins)


def _fill(ax: Axes, panel: Panel) -> None:
    for artist in [*ax.images, *ax.lines, *ax.collections, *ax.patches, *ax.texts]:
        artist.remove()
    ax.xaxis.set_tick_params(labelrotation=0)
    ax.yaxis.set_visible(bool(panel.ylabel))
    panel.draw(ax)
    (width, height), margins = inches(ax), panel.margins
    ax.set_title(panel.title, size=_size_to_fit(panel.title, 10, width + 0.22))
    ax.set_xlabel(panel.xlabel, size=_size_to_fit(panel.xlabel, 9, width + 0.22))
    ax.set_ylabel(panel.ylabel, size=_size_to_fit(panel.ylabel, 9, height + 0.5))
    ax.xaxis.set_label_coords(0.5, -panel.xlabel_depth / height)
    ax.yaxis.set_label_coords(-(margins.left - 0.19) / width, 0.5)


def _size_to_fit(text: str, size: float, room: float) -> float:
    return min(size, size * room / text_width(text, size)) if text else size
