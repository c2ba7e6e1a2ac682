"""Checks and hints for the exercises at the end of each chapter."""

from collections import Counter

from IPython.core.getipython import get_ipython
from IPython.display import display

from relpos_lib.exercises.chapters import EXERCISES
from relpos_lib.validation import one_of

__all__ = ["check", "hint"]

_hints_asked: Counter[str] = Counter()


def check(name: str, answer: object) -> None:
    """Say whether `answer` solves the exercise `name` and, if not, which mistake it makes."""
    one_of("exercise", name, EXERCISES)
    verdict = EXERCISES[name].judge(answer)
    print("\n".join([f"{name}: {verdict.status}", *verdict.diagnoses, *verdict.evidence]))
    if verdict.picture and get_ipython():
        display(verdict.picture)  # type: ignore[no-untyped-call]


def hint(name: str) -> None:
    """Show the hints for the exercise `name` that are open so far, and open one more."""
    one_of("exercise", name, EXERCISES)
    hints = EXERCISES[name].hints
    _hints_asked[name] += 1
    for number, text in enumerate(hints[: _hints_asked[name]], start=1):
        print(f"Hint {number} of {len(hints)}: {text}")
