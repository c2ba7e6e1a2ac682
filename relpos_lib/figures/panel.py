"""What all panels share: a title, two labeled axes, and room around them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FixedFormatter, FixedLocator, MaxNLocator
from matplotlib.transforms import ScaledTranslation, Transform
from numpy.typing import NDArray

from relpos_lib.figures.style import can_draw, font_families

LONGEST_WORD = 9
KEY_HEIGHT = 0.26


class Margins(NamedTuple):
    """Inches around the plotting area."""

    left: float
    right: float
    top: float
    bottom: float


@dataclass(kw_only=True)
class Panel(ABC):
    """One plot. `width` is its share of the row; with no `ylabel` it borrows its neighbor's."""

    kind: ClassVar[str]
    title: str
    xlabel: str = ""
    ylabel: str = ""
    width: float = 1.0

    @property
    def square(self) -> bool:
        return False

    @property
    def xlabel_depth(self) -> float:
        return 0.28

    @property
    def margins(self) -> Margins:
        return Margins(0.72 if self.ylabel else 0.12, 0.16, 0.32, self.xlabel_depth + 0.24)

    @abstractmethod
    def draw(self, ax: Axes) -> None:
        """Add the data to `ax`, and set its limits and ticks."""

    def describe(self) -> str:
        across = f", {self.xlabel} across" if self.xlabel else ""
        return f"{self.kind}: {self.title}{across}."


def as_array(values: Any) -> NDArray[np.float64]:
    """Accept lists, arrays and tensors, with or without gradients."""
    if hasattr(values, "detach"):
        values = values.detach().cpu().double().numpy()
    return np.asarray(values, dtype=float)


def inches(ax: Axes) -> tuple[float, float]:
    box = ax.bbox.transformed(ax.figure.dpi_scale_trans.inverted())
    return box.width, box.height


def from_corner(ax: Axes) -> Transform:
    """Coordinates in inches from the lower left corner of `ax`."""
    transform: Transform = ax.figure.dpi_scale_trans + ScaledTranslation(0, 0, ax.transAxes)
    return transform


def number(value: float) -> str:
    text = f"{value:,.0f}" if abs(value) >= 1000 else f"{round(value, 10) + 0:.3g}"
    return text.replace("-", "\N{MINUS SIGN}")


@lru_cache(maxsize=4096)
def text_width(text: str, size: float = 9) -> float:
    """Return the width of a label in inches."""
    font = FontProperties(family=font_families(), size=size)
    return 1.04 * text_to_path.get_text_width_height_descent(text, font, False)[0] / 72


def word_label(word: str, position: int) -> str:
    """Shorten a word to fit an axis. One that no installed font can draw goes by its position."""
    if not all(map(can_draw, word)):
        return f"#{position}"
    return word if len(word) <= LONGEST_WORD else word[: LONGEST_WORD - 1] + "…"


def set_ticks(axis: Axis, places: Any, labels: Sequence[str] | None = None) -> None:
    axis.set_major_locator(FixedLocator(list(places)))
    axis.set_major_formatter(
        FixedFormatter(list(map(number, places) if labels is None else labels))
    )


def round_ticks(low: float, high: float, room: float, *, whole: bool = False) -> list[float]:
    """Round numbers from `low` to `high`, as many as read well in `room` inches."""
    locator = MaxNLocator(
        max(1, min(6, int(room / 0.5))), steps=[1, 2, 5, 10], integer=whole, min_n_ticks=1
    )
    ticks = locator.tick_values(low, high) if high > low else [low]
    return [tick for tick in ticks if low - 1e-9 <= tick <= high + 1e-9]


def draw_key(ax: Axes, entries: Sequence[tuple[str, str]], depth: float) -> None:
    """Name each color in a centered row, `depth` inches below the plot."""
    widths = [0.3 + text_width(name) for name, _ in entries]
    x = (inches(ax)[0] - sum(widths) + 0.15) / 2
    for (name, color), width in zip(entries, widths, strict=True):
        ax.text(x, -depth, "■", color=color, va="center", transform=from_corner(ax))
        ax.text(x + 0.15, -depth, name, va="center", transform=from_corner(ax))
        x += width
