"""A matrix as colored cells, with words as ticks and values in the cells when they fit."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import lru_cache
from typing import Any, Literal

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.colors import Colormap, ListedColormap
from matplotlib.image import AxesImage
from matplotlib.path import Path
from matplotlib.textpath import TextPath
from matplotlib.transforms import Affine2D
from numpy.typing import NDArray

from relpos_lib.figures import panel
from relpos_lib.figures.panel import KEY_HEIGHT, Margins, Panel, as_array, inches, number
from relpos_lib.figures.style import INK

MOST_NUMBERS = 400
MOST_WORDS = 32


@dataclass
class Heatmap(Panel):
    """A matrix, by default of queries by keys. NaN cells are left blank.

    `scale` is "signed" (centered on zero, out to `limit`), "positive" (zero to `limit`), or a
    mapping from names to colors for the values 0, 1, 2, ... `center` moves the middle of a signed
    scale. `xticks` and `yticks` are words, or the number of the first column or row. `outline`
    is a boolean matrix of cells to frame.
    """

    kind = "Heat map"
    values: Any
    _: KW_ONLY
    xlabel: str = "key position j"
    ylabel: str = "query position i"
    scale: Literal["signed", "positive"] | Mapping[str, str] = "signed"
    limit: float | None = None
    center: float = 0.0
    xticks: Sequence[str] | int = 0
    yticks: Sequence[str] | int = 0
    outline: Any = None
    decimals: int | None = 1
    stretch: bool = False

    def __post_init__(self) -> None:
        self.values = as_array(self.values)
        if self.values.ndim != 2 or not self.values.size:
            raise ValueError(f"a heat map needs a matrix, got shape {list(self.values.shape)}")

    @property
    def square(self) -> bool:
        return not self.stretch and self.values.shape[0] == self.values.shape[1]

    @property
    def xlabel_depth(self) -> float:
        if isinstance(self.xticks, int):
            return super().xlabel_depth
        return max(0.28, 0.16 + _word_room(self.xticks))

    @property
    def margins(self) -> Margins:
        left, right, top, bottom = super().margins
        if self.ylabel and not isinstance(self.yticks, int):
            left = max(left, 0.36 + _word_room(self.yticks))
        return Margins(left, right, top, bottom + KEY_HEIGHT)

    def draw(self, ax: Axes) -> None:
        rows, columns = self.values.shape
        width, height = inches(ax)
        colors, low, high = self._color_scale()
        # No more cells than the sharpest rendering has pixels.
        shown = self.values[:: 1 + rows // 600, :: 1 + columns // 1200]
        pixels = colors((shown - low) / (high - low), bytes=True)
        _add_image(ax, pixels, (-0.5, columns - 0.5, rows - 0.5, -0.5))
        ax.set_xlim(-0.5, columns - 0.5)
        ax.set_ylim(rows - 0.5, -0.5)
        _cell_ticks(ax.xaxis, self.xticks, columns, width)
        _cell_ticks(ax.yaxis, self.yticks, rows, height)
        if self.decimals is not None and self.values.size <= MOST_NUMBERS:
            _write_values(ax, self.values, self.decimals, pixels)
        if self.outline is not None:
            _frame(ax, as_array(self.outline), thin=width / columns < 0.06)
        depth = self.margins.bottom - 0.17
        if isinstance(self.scale, str):
            _color_bar(ax, colors, low, high, depth)
        else:
            panel.draw_key(ax, list(self.scale.items()), depth)

    def _color_scale(self) -> tuple[Colormap, float, float]:
        if not isinstance(self.scale, str):
            return ListedColormap(list(self.scale.values())), -0.5, len(self.scale) - 0.5
        finite = self.values[np.isfinite(self.values)]
        limit = self.limit or float(np.abs(finite - self.center).max(initial=0)) or 1.0
        if self.scale == "signed":
            return colormaps["RdBu_r"], self.center - limit, self.center + limit
        return colormaps["Purples"], 0, limit


def _word_room(words: Sequence[str]) -> float:
    labels = {panel.word_label(word, place) for place, word in enumerate(words[:MOST_WORDS])}
    return max(0.25, *map(panel.text_width, labels))


def _add_image(ax: Axes, pixels: Any, extent: tuple[float, float, float, float]) -> AxesImage:
    image = AxesImage(ax, interpolation="nearest", origin="upper", extent=extent)
    image.set_data(pixels)
    return ax.add_image(image)


def _cell_ticks(axis: Axis, ticks: Sequence[str] | int, count: int, room: float) -> None:
    if not isinstance(ticks, int) and count <= MOST_WORDS and room / count > 0.15:
        labels = [panel.word_label(word, place) for place, word in enumerate(ticks)]
        panel.set_ticks(axis, range(count), labels)
        across = axis is axis.axes.xaxis
        upright = across and max(map(panel.text_width, labels)) + 0.05 > room / count
    else:
        first = ticks if isinstance(ticks, int) else 0
        widest = max(panel.text_width(number(n)) for n in (first, first + count - 1))
        numbers: Sequence[float] = range(first, first + count)
        if room / count < 0.12 + widest or count > 12:
            numbers = panel.round_ticks(first, first + count - 1, room, whole=True)
        panel.set_ticks(axis, [n - first for n in numbers], [number(n) for n in numbers])
        upright = False
    axis.set_tick_params(labelrotation=90 if upright else 0)


@lru_cache(maxsize=4096)
def _centered_text(text: str) -> Path:
    path = TextPath((0, 0), text, size=1)
    vertices = np.asarray(path.vertices)
    return Path(vertices - ((vertices[:, 0].max() + 0.06) / 2, 0.37), path.codes)


def _write_values(ax: Axes, values: NDArray[np.float64], decimals: int, pixels: Any) -> None:
    """Draw all the numbers as one artist: a Text for each would take most of a frame's time."""
    rows, columns = np.nonzero(np.isfinite(values))
    texts = [
        f"{value:z.{decimals}f}".replace("-", "\N{MINUS SIGN}") for value in values[rows, columns]
    ]
    width, height = np.array(inches(ax)) * 72 / values.shape[::-1]
    size = min(9.5, 0.8 * height, 1.4 * width / max(map(len, texts), default=1))
    if size < 6.5 or not texts:
        return
    dark = pixels[rows, columns, :3] @ (0.3, 0.59, 0.11) < 130
    numbers = PathCollection(
        [_centered_text(text) for text in texts],
        offsets=np.column_stack([columns, rows]),
        offset_transform=ax.transData,
        transform=Affine2D().scale(size / 72) + ax.figure.dpi_scale_trans,
        facecolors=["white" if on_dark else INK for on_dark in dark],
        linewidths=0,
        snap=False,
    )
    ax.add_collection(numbers, autolim=False)


def _frame(ax: Axes, inside: NDArray[np.float64], *, thin: bool) -> None:
    """Draw every edge that has a framed cell on just one side of it."""
    padded = np.pad(inside.astype(bool), 1)
    level = np.argwhere(padded[1:, 1:-1] != padded[:-1, 1:-1])[:, ::-1] - 0.5
    upright = np.argwhere(padded[1:-1, 1:] != padded[1:-1, :-1])[:, ::-1] - 0.5
    starts = np.concatenate([level, upright])
    ends = np.concatenate([level + np.array([1, 0]), upright + np.array([0, 1])])
    # One line with gaps in it draws far faster than a line for each edge.
    line = np.stack([starts, ends, np.full_like(starts, np.nan)], 1).reshape(-1, 2)
    edges = LineCollection(
        [line], colors=INK, linewidths=0.8 if thin else 1.6, capstyle="projecting", clip_on=False
    )
    ax.add_collection(edges, autolim=False)


def _color_bar(ax: Axes, colors: Colormap, low: float, high: float, depth: float) -> None:
    middle = inches(ax)[0] / 2
    half = min(0.6, max(0.2, middle - 0.48))
    strip = colors(np.linspace(0, 1, 64)[None], bytes=True)
    image = _add_image(ax, strip, (middle - half, middle + half, -depth - 0.04, -depth + 0.04))
    image.set(transform=panel.from_corner(ax), clip_on=False)
    for value, x, side in (
        (low, middle - half - 0.04, "right"),
        (high, middle + half + 0.04, "left"),
    ):
        ax.text(
            x, -depth, number(value), ha=side, va="center", size=8, transform=panel.from_corner(ax)
        )
