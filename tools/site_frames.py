"""Drawing an explorer's main slider ahead of time, so that it can move with no kernel."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict, TypeVar

from nbformat import NotebookNode, v4

from course import code_cells
from kernel import run_notebook
from relpos_lib.explorers import Explorer

MOST_FRAMES = 25

DRAW_FILM = f"""
import sys
sys.path.insert(0, {str(Path(__file__).parent)!r})
from site_frames import film_of
result = film_of(Out[max(Out)])
"""

T = TypeVar("T")


class Frame(TypedDict):
    value: str
    png: bytes
    caption: str
    alt: str


class Film(TypedDict):
    label: str
    start: int
    frames: list[Frame]


def thinned(options: Sequence[T], default: T) -> list[T]:
    """Pick at most `MOST_FRAMES` evenly spread options, with both ends and the default."""
    last, steps = len(options) - 1, MOST_FRAMES - 2
    if len(options) <= MOST_FRAMES:
        return list(options)
    places = {round(step * last / steps) for step in range(steps + 1)} | {options.index(default)}
    return [options[place] for place in sorted(places)]


def film_of(explorer: Explorer) -> Film:
    """Draw `explorer` at each stop of its first control, with the others at their defaults."""
    name, control = next(iter(explorer.controls.items()))
    values = thinned(control.options, control.default)
    frames = []
    for value in values:
        picture = explorer.picture(**{name: value})
        png = picture.png(caption=False)
        frames.append(Frame(value=str(value), png=png, caption=picture.caption, alt=picture.alt))
    return Film(label=control.label, start=values.index(control.default), frames=frames)


def draw_film(notebook: NotebookNode, explorer_cell: NotebookNode, folder: Path) -> Film:
    """Run the notebook's code as far as `explorer_cell`, and draw the explorer that it ends in."""
    cells = code_cells(notebook)
    needed = [v4.new_code_cell(cell.source) for cell in cells[: cells.index(explorer_cell) + 1]]
    film: Film = run_notebook(v4.new_notebook(cells=needed), folder, then=DRAW_FILM)
    return film
