"""Train every scheme on every task and on the text, and rewrite the tables in docs/results.md.

python tools/results.py
"""

import platform
import re
import statistics
import time
from collections.abc import Sequence

import torch

import relpos_lib as rp
from course import ROOT
from relpos_lib.learning.tasks import TASKS, Task
from relpos_lib.schemes.names import named_schemes

PAGE = ROOT / "docs" / "results.md"
GENERATED = re.compile(r"(?<=<!-- tables -->\n).*(?=<!-- end of tables -->)", re.DOTALL)
SEEDS = 5


def spread(values: Sequence[float]) -> str:
    return f"{statistics.mean(values):.2f} ({min(values):.2f}–{max(values):.2f})"


def table(title: str, task: Task, lengths: Sequence[int]) -> str:
    measure = rp.Run.bits if isinstance(task, rp.TextTask) else rp.Run.accuracy
    header = ["encoding", *(f"at {length:,}" for length in lengths), "seconds to train"]
    rows = [header, ["---"] * len(header)]
    for encoding in named_schemes():
        start = time.process_time()
        runs = [rp.train(task, encoding, seed=seed) for seed in range(SEEDS)]
        seconds = (time.process_time() - start) / SEEDS
        scores = [spread([measure(run, length) for run in runs]) for length in lengths]
        rows.append([f"`{encoding}`", *scores, f"{seconds:.1f}"])
        print(title, *rows[-1], flush=True)
    return f"### {title}\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in rows)


def main() -> None:
    torch.set_num_threads(1)
    parts = [f"Python {platform.python_version()}, torch {torch.__version__}, {SEEDS} seeds.\n"]
    parts += [table(f"`{name}`: accuracy", task, (32, 128, 1024)) for name, task in TASKS.items()]
    parts.append(table("Text: bits per character, lower is better", rp.TextTask(), (32, 128, 512)))
    page = GENERATED.sub(lambda _: "\n".join(["", *parts, ""]), PAGE.read_text(encoding="utf-8"))
    PAGE.write_text(page, encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main()
