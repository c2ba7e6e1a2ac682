"""The `relpos` command, which gives the chapters to a reader who has no checkout."""

import argparse
import sys
from itertools import takewhile
from pathlib import Path

FIRST_CHAPTER = "00-start-here.ipynb"
# It allows root, the only user in many containers. It also lets an oversized upload reach the
# kernel to be refused with a reason; by default, Jupyter drops one without a word.
SERVER_CONFIG = Path(__file__).with_name("jupyter_server_config.json")


def packaged_chapters() -> Path:
    """Find the notebooks: inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).resolve().parent
    for folder in (package / "notebooks", package.parent / "notebooks"):
        if (folder / FIRST_CHAPTER).is_file():
            return folder
    raise FileNotFoundError(f"the installation in {package} has no chapters; install it again")


def copy_chapters(source: Path, target: Path) -> tuple[int, int]:
    """Copy the notebooks that `target` lacks. Return how many were copied, and how many kept."""
    notebooks = [*source.glob("*.ipynb"), *source.glob("solutions/*.ipynb")]
    copied = sum(_copy_if_absent(path, target / path.relative_to(source)) for path in notebooks)
    return copied, len(notebooks) - copied


def _copy_if_absent(original: Path, copy: Path) -> bool:
    copy.parent.mkdir(parents=True, exist_ok=True)
    try:
        file = copy.open("xb")
    except FileExistsError:
        return False
    try:
        with file:
            file.write(original.read_bytes())
    except BaseException:
        copy.unlink()  # half a notebook would pass for the reader's own next time
        raise
    return True


def open_lab(folder: Path, options: list[str]) -> None:
    from jupyterlab.labapp import LabApp  # slow to import, and `copy` does without it

    LabApp.launch_instance(
        [
            f"--ServerApp.root_dir={folder}",
            f"--config={SERVER_CONFIG}",
            f"--LabApp.default_url=/lab/tree/{FIRST_CHAPTER}",
            *options,
        ]
    )


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="relpos", description="An interactive course on relative position encoding."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    copy = commands.add_parser("copy", help="put the chapters in DIR, never overwriting a file")
    copy.add_argument("folder", metavar="DIR", type=Path)
    lab = commands.add_parser(
        "lab",
        help="do the same, then open JupyterLab there",
        epilog="Options after DIR, such as --no-browser or --port=9999, go to JupyterLab.",
    )
    lab.add_argument(
        "folder",
        metavar="DIR",
        type=Path,
        nargs="?",
        default="relpos-course",
        help="default: %(default)s",
    )
    # Split by hand, or argparse would take the 9999 of `lab --port 9999` for DIR.
    words = sys.argv[1:] if arguments is None else arguments
    own = list(takewhile(lambda word: word in ("-h", "--help") or word[:1] != "-", words))
    chosen, jupyter_options = parser.parse_args(own), words[len(own) :]
    if jupyter_options and chosen.command == "copy":
        parser.error(f"unrecognized arguments: {' '.join(jupyter_options)}")

    folder = chosen.folder.expanduser().resolve()
    if folder.is_file():
        sys.exit(f"relpos: {folder} is a file, and the chapters need a folder")
    try:
        copied, kept = copy_chapters(packaged_chapters(), folder)
    except OSError as error:
        sys.exit(f"relpos: cannot copy the chapters to {folder}: {error}")
    print(f"Notebooks in {folder}: {copied} copied, {kept} already there and left as they are.")
    if chosen.command == "lab":
        open_lab(folder, jupyter_options)
