"""A Sphinx extension that makes web pages of the saved notebooks.

Each picture keeps its alt text, and the cell tagged `main-explorer` gets a slider that works.
"""

import base64
import hashlib
import json
import shutil
from html import escape
from pathlib import Path

import nbformat
from nbclient.exceptions import CellExecutionError
from sphinx.application import Sphinx
from sphinx.util import logging
from sphinx.util.osutil import relative_uri

from course import MAIN_EXPLORER, code_cells, reason_to_skip
from site_frames import Film, draw_film

logger = logging.getLogger(__name__)


def _publish(app: Sphinx, page: str, png: bytes) -> str:
    """Put a picture among the site's files, and return its address as seen from `page`."""
    name = f"_pictures/{hashlib.sha256(png).hexdigest()[:16]}.png"
    (app.outdir / name).parent.mkdir(parents=True, exist_ok=True)
    (app.outdir / name).write_bytes(png)
    return relative_uri(page, name)


def _image(address: str, alt: str) -> str:
    return f'<img class="relpos-picture" src="{address}" alt="{escape(alt)}">'


def _slider(app: Sphinx, page: str, film: Film) -> str:
    addresses = [_publish(app, page, frame["png"]) for frame in film["frames"]]
    frames = [{**frame, "png": at} for frame, at in zip(film["frames"], addresses, strict=True)]
    first = film["frames"][film["start"]]
    return f"""
<figure class="relpos-slider mathjax_ignore" data-frames="{escape(json.dumps(frames))}">
<label>{escape(film["label"])}
<input type="range" min="0" max="{len(frames) - 1}" value="{film["start"]}"></label>
<output>{escape(first["value"])}</output>
{_image(addresses[film["start"]], first["alt"])}
<figcaption aria-live="polite">{escape(first["caption"])}</figcaption>
<small>Drawn in advance. In the notebook, every control is live.</small>
</figure>"""


def _prepare_notebook(app: Sphinx, page: str, source: list[str]) -> None:
    path = Path(app.env.doc2path(page))
    if path.suffix != ".ipynb":
        return
    notebook = nbformat.reads(source[0], as_version=4)
    for output in (output for cell in code_cells(notebook) for output in cell.outputs):
        if png := output.get("data", {}).get("image/png"):
            address = _publish(app, page, base64.b64decode(png))
            output.data = {"text/html": _image(address, output.metadata["image/png"]["alt"])}
    for cell in code_cells(notebook):
        if cell.metadata.get("jupyter", {}).get("source_hidden"):
            cell.metadata.tags = ["hide-input"]  # Folded here as in JupyterLab.
    for cell in code_cells(notebook, MAIN_EXPLORER):
        if reason := reason_to_skip(path):
            logger.info("\n%s: its page keeps the saved picture and has no slider.", reason)
            continue
        try:
            film = draw_film(notebook, cell, path.parent)
        except CellExecutionError as error:
            logger.warning("the main slider could not be drawn: %s", error, location=page)
        else:
            slider = {"text/html": _slider(app, page, film)}
            cell.outputs[-1:] = [nbformat.v4.new_output("display_data", slider)]
    source[0] = nbformat.writes(notebook)


def _add_contents(app: Sphinx, page: str, source: list[str]) -> None:
    if page == app.config.root_doc:
        source[0] += "\n\n" + (app.confdir / "_contents.txt").read_text(encoding="utf-8")


def _add_index(app: Sphinx, error: Exception | None) -> None:
    if error is None:
        shutil.copyfile(app.outdir / f"{app.config.root_doc}.html", app.outdir / "index.html")


def setup(app: Sphinx) -> None:
    app.connect("source-read", _prepare_notebook)
    app.connect("source-read", _add_contents)
    app.connect("build-finished", _add_index)
