"""The three things that start.py can do. Standard library only."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from environment import Environment, SetupError

READER = ["requirements.txt"]
MAINTAINER = [*READER, "tools/requirements/test.txt", "tools/requirements/dev.txt"]

STEPS = {
    "test": [
        "ruff check",
        "ruff format --check",
        "mypy",
        "pytest tests",
        "pytest --nbval --nbval-current-env notebooks",
    ],
    "site": [
        "sphinx --fail-on-warning --fresh-env -c docs -d build/doctrees . build/site",
        "pytest tests/website",
    ],
}


def open_lab(environment: Environment, options: list[str]) -> int:
    command = [
        str(environment.python),
        "-m",
        "jupyterlab",
        f"--ServerApp.root_dir={environment.root}",
        f"--config={environment.root / 'relpos_lib' / 'jupyter_server_config.json'}",
        "--LabApp.default_url=/lab/tree/notebooks/00-start-here.ipynb",
        *options,
    ]
    if os.name == "posix":
        os.execve(environment.python, command, environment.variables)
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl+C is for Jupyter to answer
    return subprocess.call(command, env=environment.variables)


def run_steps(environment: Environment, steps: list[str]) -> int:
    """Run every step, even after a failure, so that one call shows all that is wrong."""
    os.environ["OMP_NUM_THREADS"] = "1"  # as when the notebooks' outputs were saved
    passed = {}
    for step in steps:
        print(f"\n$ {step}", flush=True)
        passed[step] = environment.run(*step.split())
    print()
    for step in steps:
        print(f"{'ok' if passed[step] else 'FAILED':7}{step}")
    return 0 if all(passed.values()) else 1


def main(arguments: list[str], usage: str) -> int:
    environment = Environment(Path(__file__).resolve().parents[1])
    try:
        match arguments:
            case ["-h" | "--help"] | ["test" | "site", "-h" | "--help"]:
                print(usage)
                return 0
            case [command] if command in STEPS:
                environment.prepare(*MAINTAINER)
                return run_steps(environment, STEPS[command])
            case [word, *_] if not word.startswith("-"):
                print(f"Unknown command: {' '.join(arguments)}\n\n{usage}", file=sys.stderr)
                return 2
            case _:
                environment.prepare(*READER)
                return open_lab(environment, arguments)
    except SetupError as error:
        print(f"\n{error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\nInterrupted. Run the same command again to go on.", file=sys.stderr)
        return 130
