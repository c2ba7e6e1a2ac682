import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from course import NOTEBOOKS, ROOT, chapters, solutions
from relpos_lib import cli


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.ipynb")}


@pytest.fixture
def course():
    return {path.relative_to(NOTEBOOKS): path.read_bytes() for path in chapters() + solutions()}


def test_copy_gives_every_chapter_and_solution(tmp_path, course):
    cli.main(["copy", str(tmp_path / "my course" / "née")])
    assert contents(tmp_path / "my course" / "née") == course
    assert Path(cli.FIRST_CHAPTER) in course


def test_copy_keeps_edits_and_restores_what_was_deleted(tmp_path, course, capsys):
    cli.main(["copy", str(tmp_path)])
    edited, deleted, *_ = course
    (tmp_path / edited).write_bytes(b"my notes")
    (tmp_path / deleted).unlink()
    cli.main(["copy", str(tmp_path)])
    assert contents(tmp_path) == course | {edited: b"my notes"}
    assert f"1 copied, {len(course) - 1} already there" in capsys.readouterr().out


def test_an_interrupted_copy_leaves_no_half_notebook(tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "read_bytes", interrupt)
    with pytest.raises(KeyboardInterrupt):
        cli.main(["copy", str(tmp_path)])
    assert not list(tmp_path.rglob("*.ipynb"))


@pytest.mark.parametrize(("target", "cause"), [("file", "is a file"), ("file/in", "cannot copy")])
def test_a_folder_that_cannot_be_made_is_explained(tmp_path, target, cause):
    (tmp_path / "file").write_text("mine")
    with pytest.raises(SystemExit, match=cause):
        cli.main(["copy", str(tmp_path / target)])
    assert (tmp_path / "file").read_text() == "mine"


@pytest.mark.parametrize(("given", "folder"), [([], "relpos-course"), (["here"], "here")])
def test_lab_copies_and_hands_its_options_to_jupyter(tmp_path, monkeypatch, course, given, folder):
    calls = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cli, "open_lab", lambda *arguments: calls.append(arguments))
    cli.main(["lab", *given, "--port", "9999"])
    assert calls == [(tmp_path.resolve() / folder, ["--port", "9999"])]
    assert contents(tmp_path / folder) == course


def test_a_wheel_built_from_the_sdist_gives_the_chapters(tmp_path, course):
    def build(kind, source):
        command = [sys.executable, "-m", "hatchling", "build", "-t", kind, "-d", tmp_path / kind]
        subprocess.run(command, cwd=source, check=True)
        [archive] = (tmp_path / kind).iterdir()
        return archive

    with tarfile.open(build("sdist", ROOT)) as sdist:
        sdist.extractall(tmp_path / "source", filter="data")
    [source] = (tmp_path / "source").iterdir()
    with zipfile.ZipFile(build("wheel", source)) as wheel:
        wheel.extractall(tmp_path / "installed")
    shutil.rmtree(source)

    assert contents(tmp_path / "installed" / "relpos_lib" / "notebooks") == course
    script = "from relpos_lib import cli; print(cli.packaged_chapters()); cli.main(['copy', 'out'])"
    printed = subprocess.check_output(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "installed")},
        text=True,
    )
    assert printed.startswith(str(tmp_path.resolve() / "installed"))
    assert contents(tmp_path / "out") == course
