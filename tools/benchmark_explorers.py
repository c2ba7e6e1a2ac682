"""Time each explorer from a key press on its slider to the new picture, in real JupyterLab.

    python tools/benchmark_explorers.py

The baseline, in the same run, is plain `@interact` drawing the same data on a new pyplot figure.
"""

import statistics
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import nbformat
from ipywidgets import SelectionSlider, interact
from matplotlib.axes import Axes
from nbformat.v4 import new_code_cell, new_notebook
from playwright.sync_api import Locator

from browser import browser_page
from lab import running_lab
from relpos_lib import explorers
from relpos_lib.explorers import Explorer, Slider
from relpos_lib.figures import Arrows, Bars, Heatmap, Lines
from relpos_lib.figures.canvas import WIDTH
from relpos_lib.figures.panel import Panel

REPEATS = 5
PRESS_AND_WAIT = """async (output, [slider, key]) => {
    const picture = () => output.querySelector("img");
    const before = picture().src, start = performance.now();
    const handle = output.querySelectorAll("[role=slider]")[slider];
    handle.dispatchEvent(new KeyboardEvent("keydown", {key}));
    while (!picture()?.complete || picture().src === before)
        await new Promise(requestAnimationFrame);
    return performance.now() - start;
}"""
# Each slider goes back and forth between two neighboring stops.
CASES: list[tuple[Callable[[], Explorer], str, tuple[int, int]]] = [
    (explorers.unseen, "test_length", (63, 64)),
    (explorers.unseen, "test_length", (511, 512)),
    (explorers.score_terms, "k", (2, 3)),
    (explorers.clipping, "length", (11, 12)),
    (explorers.clipping, "length", (384, 512)),
    (explorers.row_usage, "k", (8, 9)),
    (explorers.keys_and_values, "query", (2, 3)),
    (explorers.diagonals, "length", (11, 12)),
    (explorers.diagonals, "length", (384, 512)),
    (explorers.cost, "length", (1024, 2048)),
    (explorers.split, "length", (384, 512)),
    (explorers.biases, "length", (48, 64)),
    (explorers.biases, "length", (384, 512)),
    (explorers.rotation, "shift", (0, 1)),
    (explorers.frequencies, "test_length", (384, 512)),
    (explorers.layouts, "length", (384, 512)),
]


def plot_plainly(ax: Axes, panel: Panel) -> None:
    """Draw a panel with the usual calls. Cell values and frames are left out, in its favor."""
    ax.set(title=panel.title, xlabel=panel.xlabel, ylabel=panel.ylabel)
    if isinstance(panel, Heatmap):
        image = ax.imshow(panel.values, aspect="auto")
        if panel.has_key:
            plt.colorbar(image, ax=ax, location="bottom")
    elif isinstance(panel, Lines):
        for line in panel.series:
            ax.plot(line.x, line.y.mean(0), label=line.label)
        if any(line.label for line in panel.series):
            ax.legend()
    elif isinstance(panel, Bars):
        ax.bar(range(panel.values.shape[1]), panel.values.mean(0))
    elif isinstance(panel, Arrows):
        for x, y in panel.arrows.values():
            ax.arrow(0, 0, float(x), float(y))


def show_baseline(case: int) -> None:
    build, name, stops = CASES[case]
    explorer = build()

    def draw(value: int) -> None:
        picture = explorer.picture(**{name: value})
        size = (WIDTH, sum(picture.heights) + len(picture.rows))
        figure = plt.figure(figsize=size, layout="constrained")
        rows = figure.add_gridspec(len(picture.rows), 1)
        for number, row in enumerate(picture.rows):
            cells = rows[number].subgridspec(1, len(row))
            for column, panel in enumerate(row):
                plot_plainly(figure.add_subplot(cells[column]), panel)
        figure.suptitle(str(value))
        plt.show()

    interact(draw, value=SelectionSlider(options=stops))


def show_explorer(case: int) -> Explorer:
    build, name, stops = CASES[case]
    explorer = build()
    explorer._fields[name].value = stops[0]
    return explorer


def median_milliseconds(*sliders: tuple[Locator, int]) -> list[float]:
    """Time the sliders in turn, so that a slow spell of the machine falls on them alike."""
    times: list[list[float]] = [[] for _ in sliders]
    for key in ("ArrowRight", "ArrowLeft") * REPEATS:
        for (output, slider), taken in zip(sliders, times, strict=True):
            output.scroll_into_view_if_needed()
            output.page.wait_for_timeout(200)
            taken.append(output.evaluate(PRESS_AND_WAIT, [slider, key]))
    return [statistics.median(taken) for taken in times]


def main() -> None:
    sources = [f"import sys; sys.path.append({str(Path(__file__).resolve().parent)!r})"]
    sources.append("from benchmark_explorers import show_baseline, show_explorer")
    sources += [f"show_{what}({n})" for n in range(len(CASES)) for what in ("explorer", "baseline")]
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    notebook = new_notebook(cells=list(map(new_code_cell, sources)), metadata=metadata)
    print("| explorer | slider | ms | `@interact`, ms | ratio |\n|---|---|---|---|---|")
    with TemporaryDirectory() as folder, browser_page() as page:
        nbformat.write(notebook, Path(folder, "timing.ipynb"))
        with running_lab(page, Path(folder)) as lab:
            lab.open("timing.ipynb")
            lab.run_all()
            for case, (build, name, stops) in enumerate(CASES):
                controls = build().controls
                sliders = [key for key, control in controls.items() if isinstance(control, Slider)]
                ours, plain = median_milliseconds(
                    (lab.explorers.nth(case), sliders.index(name)),
                    (page.locator(".widget-interact").nth(case), 0),
                )
                moved = f"{controls[name].label}, {stops[0]} and {stops[1]}"
                figures = f"{ours:.0f} | {plain:.0f} | {plain / ours:.1f}"
                print(f"| `{build.__name__}` | {moved} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
