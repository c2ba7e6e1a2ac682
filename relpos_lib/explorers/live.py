"""Work that takes a while, shown as it goes: a progress bar, and a loss curve that grows."""

import math
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TypeVar

import ipywidgets as widgets
import torch
from IPython.display import display
from torch import Tensor

from relpos_lib.explorers.screen import Screen, widget_view
from relpos_lib.figures import Lines, Picture, Series
from relpos_lib.learning.run import Run
from relpos_lib.learning.text_task import TextTask

Runs = Mapping[str, Sequence[Run]]
"""Models by label, one for each seed."""

Item = TypeVar("Item")
SECONDS_BETWEEN_FRAMES = 0.4
CURVE_POINTS = 60


class Stopped(KeyboardInterrupt):
    """Ends Run All as any error would, but with a message in place of a traceback."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


@contextmanager
def progress_bar(label: str, *below: widgets.Widget) -> Iterator[widgets.FloatProgress]:
    """Show a bar that runs from 0 to 1, and take it away when the work ends."""
    bar = widgets.FloatProgress(max=1, description=label, style={"description_width": "initial"})
    box = widgets.VBox([bar, *below])
    display(widget_view(box), raw=True)  # type: ignore[no-untyped-call]
    try:
        yield bar
    finally:
        box.children = ()


def progress(items: Collection[Item], label: str) -> Iterator[Item]:
    """Loop over `items` with a progress bar."""
    with progress_bar(label) as bar:
        for done, item in enumerate(items, start=1):
            yield item
            bar.value = done / len(items)


def watch(runs: Runs) -> Picture:
    """Train every run, with a live loss curve. After an interrupt, another call resumes."""
    everything = [run for group in runs.values() for run in group]
    steps, screen, next_frame = sum(run.steps for run in everything), Screen(), 0.0
    try:
        with progress_bar("training", screen.widget) as bar:
            for run in everything:
                for _ in run.slices():
                    if time.monotonic() > next_frame:
                        bar.value = _steps_done(everything) / steps
                        screen.show(_loss_picture(runs))
                        next_frame = time.monotonic() + SECONDS_BETWEEN_FRAMES
    except KeyboardInterrupt:
        raise Stopped(
            f"Stopped after {_steps_done(everything):,} of {steps:,} steps. The models keep what "
            "they have learned; run this cell again to go on."
        ) from None
    return _loss_picture(runs)


def score(runs: Runs, lengths: Sequence[int]) -> dict[str, Tensor]:
    """Test every run at every length: `[seeds, lengths]` of accuracy, or of bits on a text."""
    return {
        label: torch.tensor(
            [[(run.bits if on_text(run) else run.accuracy)(n) for n in lengths] for run in group]
        )
        for label, group in progress(runs.items(), "testing")
    }


def on_text(run: Run) -> bool:
    return isinstance(run.task, TextTask)


def loss_curves(runs: Runs) -> Lines:
    curves = []
    for label, group in runs.items():
        started = [run.losses for run in group if run.losses]
        # The seeds that have got furthest: a mean over unequal runs would jump.
        furthest = max(map(len, started), default=0)
        losses = torch.tensor([seed for seed in started if len(seed) == furthest] or [[]])
        curves.append(Series(label, *binned(losses, math.ceil(group[0].steps / CURVE_POINTS))))
    return Lines(
        curves,
        title="Training loss",
        xlabel="training step",
        ylabel="loss (cross-entropy)",
        xlim=(0, max(group[0].steps for group in runs.values())),
    )


def binned(values: Tensor, width: int) -> tuple[list[float], Tensor]:
    """Average `[seeds, n]` over stretches of `width`; return their middles and their means."""
    if not values.shape[1]:
        return [], values
    places = torch.split(torch.arange(values.shape[1]).float(), width)
    means = [stretch.nanmean(1) for stretch in torch.split(values, width, 1)]
    return [float(stretch.mean()) for stretch in places], torch.stack(means, 1)


def _steps_done(runs: Sequence[Run]) -> int:
    return sum(len(run.losses) for run in runs)


def _loss_picture(runs: Runs) -> Picture:
    latest = {
        label: torch.tensor([loss for run in group for loss in run.losses[-10:]]).mean()
        for label, group in runs.items()
    }
    losses = ", ".join(f"{label} {loss:.2f}" for label, loss in latest.items() if not loss.isnan())
    seeds = max(map(len, runs.values()))
    spread = f"Lines are means of {seeds} seeds, and shading is their range. " if seeds > 1 else ""
    caption = f"{spread}Loss over the last 10 steps: {losses}."
    return Picture(loss_curves(runs), caption=caption, height=1.9)
