"""Time each explorer from a slider's change to its finished picture, in the kernel.

    python tools/benchmark_explorers.py

The baseline is what `@interact` does with a plotting function: the same data on a new pyplot
figure with a constrained layout, turned into a PNG as the inline backend does it.
"""

import statistics
import time
from collections.abc import Callable
from functools import partial

import matplotlib.pyplot as plt
from IPython.core.pylabtools import print_figure
from matplotlib.axes import Axes

from relpos_lib import explorers
from relpos_lib.explorers import Explorer
from relpos_lib.figures import Arrows, Bars, Heatmap, Lines, Picture
from relpos_lib.figures.canvas import WIDTH
from relpos_lib.figures.panel import Panel

REPEATS = 4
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


def on_a_new_figure(draw: Callable[[], Picture]) -> None:
    picture = draw()
    size = (WIDTH, sum(picture.heights) + len(picture.rows))
    figure = plt.figure(figsize=size, layout="constrained")
    rows = figure.add_gridspec(len(picture.rows), 1)
    for number, row in enumerate(picture.rows):
        cells = rows[number].subgridspec(1, len(row))
        for column, panel in enumerate(row):
            plot_plainly(figure.add_subplot(cells[column]), panel)
    print_figure(figure, "png", bbox_inches="tight")  # type: ignore[no-untyped-call]
    plt.close(figure)


def milliseconds(action: Callable[[], object]) -> float:
    start = time.process_time()
    action()
    return 1000 * (time.process_time() - start)


def main() -> None:
    plt.switch_backend("agg")
    print("| explorer | slider, between | ms | new figure, ms | ratio |\n|---|---|---|---|---|")
    for build, name, stops in CASES:
        explorer, ours, baseline = build(), [], []
        for value in stops * REPEATS:
            ours.append(milliseconds(partial(setattr, explorer._fields[name], "value", value)))
            baseline.append(milliseconds(partial(on_a_new_figure, explorer.picture)))
        fast, slow = statistics.median(ours), statistics.median(baseline)
        slider = f"{explorer.controls[name].label}, {stops[0]} and {stops[1]}"
        print(f"| `{build.__name__}` | {slider} | {fast:.0f} | {slow:.0f} | {slow / fast:.1f} |")


if __name__ == "__main__":
    main()
