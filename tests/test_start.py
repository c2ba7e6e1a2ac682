"""start.py and its set-up, with pip replaced by a record of what it was asked."""

import ast
import re
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement

import launch
from course import ROOT
from environment import PYTORCH_CPU_INDEX, Environment, SetupError

START = ROOT / "start.py"


class Commands(list):
    """Stands in for `Environment.run`: a command fails if it matches `failing`."""

    failing = "^$"

    def __call__(self, *words, quiet=False):
        self.append(" ".join(words))
        return not re.search(self.failing, self[-1])

    def installs(self):
        return [command for command in self if command.startswith("pip install")]


@pytest.fixture
def commands(monkeypatch):
    commands = Commands()
    monkeypatch.setattr(Environment, "run", commands)
    return commands


@pytest.fixture
def environment(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    for name, text in {
        "requirements.txt": "torch==9.9\n",
        "more.txt": "",
        "pyproject.toml": "",
    }.items():
        (tmp_path / name).write_text(text)
    environment = Environment(tmp_path)
    environment.python.parent.mkdir(parents=True)
    environment.python.touch()
    return environment


def test_an_old_python_is_told_what_it_needs():
    ast.parse(START.read_text(), feature_version=(3, 4))  # no f-strings, no newer syntax
    script = f"import runpy, sys; sys.version_info = (3, 10, 0); runpy.run_path({str(START)!r})"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, check=False)
    assert result.returncode == 1
    assert b"needs Python 3.11 or later, and this is Python 3.10" in result.stderr


def test_only_the_standard_library_is_needed(tmp_path):
    usage = subprocess.check_output([sys.executable, "-S", START, "--help"], cwd=tmp_path)
    assert b"python start.py test" in usage


def test_an_unknown_command_installs_nothing(commands, capsys):
    assert launch.main(["tset"], usage="") == 2
    assert "Unknown command: tset" in capsys.readouterr().err
    assert not commands


def test_a_second_call_runs_nothing(environment, commands):
    environment.prepare("requirements.txt", "more.txt")
    assert commands.installs()
    commands.clear()
    environment.prepare("requirements.txt")
    assert not commands


def test_more_or_changed_requirements_are_installed(environment, commands):
    environment.prepare("requirements.txt")
    assert "more.txt" not in commands[-1]
    environment.prepare("requirements.txt", "more.txt")
    assert "more.txt" in commands[-1]
    commands.clear()
    (environment.root / "more.txt").write_text("six")
    environment.prepare("requirements.txt", "more.txt")
    assert "more.txt" in commands[-1]


def test_a_failed_install_resumes_without_its_half_unpacked_package(environment, commands):
    commands.failing = "--requirement"
    with pytest.raises(SetupError, match="same command again"):
        environment.prepare("requirements.txt")
    library = "Lib" if environment.python.suffix == ".exe" else "lib/python3.11"
    whole, half = (
        environment.folder / library / "site-packages" / f"{name}.dist-info"
        for name in ("torch-9.9+cpu", "numpy-2")
    )
    whole.mkdir(parents=True)
    (whole / "INSTALLER").write_text("pip")
    half.mkdir()

    commands.clear()
    commands.failing = "^$"
    environment.prepare("requirements.txt")
    assert commands.installs() == ["pip install --requirement=requirements.txt --editable=."]
    assert whole.exists()
    assert not half.exists()


@pytest.mark.parametrize(
    ("failing", "asks_pytorch", "warns"),
    [("^$", False, False), (r"\+cpu$", True, False), (r"\+cpu", True, True)],
)
def test_cpu_torch_is_sought_in_order(environment, commands, capsys, failing, asks_pytorch, warns):
    commands.failing = failing
    environment.prepare("requirements.txt")
    assert commands.installs()[0] == "pip install --no-deps torch==9.9+cpu"
    assert any(PYTORCH_CPU_INDEX in command for command in commands) == asks_pytorch
    assert ("several GB" in capsys.readouterr().out) == warns


def test_other_systems_take_the_usual_torch(environment, commands, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    environment.prepare("requirements.txt")
    assert commands.installs() == ["pip install --requirement=requirements.txt --editable=."]


@pytest.mark.parametrize("step", [None, *launch.STEPS["test"]])
def test_any_failing_check_fails_the_run_and_the_rest_still_run(environment, commands, step):
    commands.failing = f"^{step}$"
    assert launch.run_steps(environment, launch.STEPS["test"]) == (step is not None)
    assert commands == launch.STEPS["test"]


def pins(name):
    return dict(re.findall(r"^([\w-]+)==(\S+)", (ROOT / name).read_text(), re.MULTILINE))


@pytest.mark.parametrize("name", ["requirements.txt", "tools/requirements/colab.txt"])
def test_the_pins_cover_and_satisfy_the_minimums(name):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for requirement in map(Requirement, project["dependencies"]):
        assert pins(name)[requirement.name] in requirement.specifier


def test_binder_takes_the_cpu_build_of_the_same_torch():
    assert pins("binder/requirements.txt") == {"torch": pins("requirements.txt")["torch"] + "+cpu"}
