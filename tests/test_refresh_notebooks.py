import base64
import io
import subprocess
import sys

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from PIL import Image

import refresh_notebooks
from course import VARYING, WIDGET_VIEW
from refresh_notebooks import main, refresh

WIDGETS = f"""
import base64, io, uuid
from PIL import Image

png = io.BytesIO()
Image.linear_gradient("L").save(png, "png", compress_level=0)
view = {{"{WIDGET_VIEW}": {{"model_id": uuid.uuid4().hex}}}}
picture = {{"image/png": base64.b64encode(png.getvalue()).decode(), "text/plain": "A caption"}}
display(view | picture, metadata={{"image/png": {{"alt": "A gradient"}}}}, raw=True)
display(view, raw=True)
display(view | {{"text/plain": "Progress"}}, raw=True)
"""
TIMING = 'display(view | {"text/plain": "Progress"}, raw=True)\nprint(uuid.uuid4())'


@pytest.fixture
def library(tmp_path, monkeypatch):
    module = tmp_path / "library" / "module.py"
    module.parent.mkdir()
    module.write_text("x = 1\n")
    monkeypatch.setattr(refresh_notebooks, "LIBRARY", module.parent)
    return module


@pytest.fixture
def path(tmp_path, library):
    cells = [new_code_cell(WIDGETS), new_code_cell(TIMING, metadata={"tags": [VARYING]})]
    path = tmp_path / "chapter.ipynb"
    nbformat.write(new_notebook(cells=cells, metadata={"widgets": {}}), path)
    refresh(path)
    return path


def read(path):
    return nbformat.read(path, as_version=4)


def timing(path):
    [output] = read(path).cells[1].outputs
    return output.text


def edit(path, change):
    notebook = read(path)
    change(notebook)
    nbformat.write(notebook, path)


def test_pictures_stay_widgets_go_and_strict_nbval_agrees(path):
    assert "widget" not in str([cell.outputs for cell in read(path).cells] + [read(path).metadata])
    picture, compared_text = read(path).cells[0].outputs
    assert picture.metadata["image/png"]["alt"] == "A gradient"
    assert compared_text.data == {"text/plain": "Progress"}
    png = base64.b64decode(picture.data["image/png"])
    assert Image.open(io.BytesIO(png)).tobytes() == Image.linear_gradient("L").tobytes()
    assert len(png) < 2000

    nbval = [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", path.name]
    result = subprocess.run(nbval, cwd=path.parent, capture_output=True, text=True, check=False)
    assert "2 passed" in result.stdout


def test_varying_outputs_outlive_changes_that_cannot_affect_them(path, library):
    edit(path, lambda notebook: notebook.cells.append(new_markdown_cell("More prose.")))
    library.write_text("x = 1  # a comment\n")
    before = path.read_bytes()
    assert refresh(path).endswith("unchanged")
    assert path.read_bytes() == before


@pytest.mark.parametrize("cause", ["force", "library", "code", "outputs"])
def test_varying_outputs_are_replaced(path, library, cause):
    if cause == "library":
        library.write_text("x = 2\n")
    elif cause == "code":
        edit(path, lambda notebook: notebook.cells.append(new_code_cell("y = 2")))
    elif cause == "outputs":
        edit(path, lambda notebook: notebook.cells[1].outputs[0].update(text="0.1 s"))
    before = timing(path)
    refresh(path, force=cause == "force")
    assert timing(path) != before


def test_a_failing_cell_leaves_the_file_as_it_was(path, capsys):
    edit(path, lambda notebook: notebook.cells.append(new_code_cell("1 / 0")))
    before = path.read_bytes()
    assert main([str(path.parent)]) == 1
    assert "ZeroDivisionError" in capsys.readouterr().out
    assert path.read_bytes() == before


def test_a_missing_file_is_named(tmp_path, capsys):
    assert main([str(tmp_path / "absent.ipynb")]) == 1
    assert "No such file" in capsys.readouterr().out
