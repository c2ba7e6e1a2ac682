"""The virtual environment that start.py works in. Standard library only."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

PYTORCH_CPU_INDEX = "https://download.pytorch.org/whl/cpu"


class SetupError(Exception):
    """A step of the set-up failed; the message says what to do next."""


@dataclass(frozen=True)
class Environment:
    """The `.venv` folder of the checkout at `root`."""

    root: Path

    @property
    def folder(self) -> Path:
        return self.root / ".venv"

    @property
    def python(self) -> Path:
        return self.folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

    @property
    def variables(self) -> dict[str, str]:
        """The process environment as if `.venv` were activated."""
        path = os.pathsep.join([str(self.python.parent), os.environ.get("PATH", os.defpath)])
        return os.environ | {"PATH": path, "VIRTUAL_ENV": str(self.folder)}

    def run(self, *module_and_arguments: str, quiet: bool = False) -> bool:
        """Run `python -m ...` in the environment, and say whether it succeeded."""
        command = [str(self.python), "-m", *module_and_arguments]
        hide = subprocess.DEVNULL if quiet else None
        status = subprocess.call(
            command, cwd=self.root, env=self.variables, stdout=hide, stderr=hide
        )
        return status == 0

    def prepare(self, *requirement_files: str) -> None:
        """Install the course and these requirements, unless that was done before."""
        stamps = {self._stamp(name): self._digest(name) for name in requirement_files}
        if self.python.exists() and all(s.exists() and s.read_text() == stamps[s] for s in stamps):
            return
        print(f"Setting up {self.folder}. The first time, this takes a few minutes.", flush=True)
        self._forget_unfinished_packages()
        self._create()
        if sys.platform == "linux":
            self._install_cpu_torch()
        files = [f"--requirement={name}" for name in requirement_files]
        if not self.run("pip", "install", *files, "--editable=."):
            raise SetupError(
                "The install failed; pip's reason is above. Run the same command again to go on\n"
                f"from where it stopped, or delete {self.folder} to start afresh.\n"
                "PyTorch has no build for Intel Macs or macOS before 14: see docs/install.md."
            )
        for stamp, digest in stamps.items():  # written last, so an interrupted install resumes
            stamp.write_text(digest)

    def _stamp(self, requirement_file: str) -> Path:
        return self.folder / f"installed-{Path(requirement_file).name}"

    def _digest(self, requirement_file: str) -> str:
        # The editable install points at the checkout, so moving it calls for a new install.
        contents = [
            (self.root / name).read_bytes() for name in (requirement_file, "pyproject.toml")
        ]
        return hashlib.sha256(b"\0".join([bytes(self.root), *contents])).hexdigest()

    def _installed(self, pattern: str) -> list[Path]:
        library = "Lib" if os.name == "nt" else "lib/python*"
        return list(self.folder.glob(f"{library}/site-packages/{pattern}.dist-info"))

    def _forget_unfinished_packages(self) -> None:
        # pip takes a half-unpacked package for an installed one. It writes INSTALLER at the end.
        for record in self._installed("*"):
            if not (record / "INSTALLER").exists():
                shutil.rmtree(record)

    def _create(self) -> None:
        if self.python.exists() and self.run("pip", "--version", quiet=True):
            return
        for link in self.python.parent.glob("python*"):
            if not link.exists():  # it points at a Python that has since been removed
                link.unlink()
        if subprocess.call([sys.executable, "-m", "venv", str(self.folder)]):
            raise SetupError(
                f"Python could not create {self.folder}; its reason is above.\n"
                "On Debian and Ubuntu, `sudo apt install python3-venv` adds the missing part."
            )

    def _install_cpu_torch(self) -> None:
        """Install torch's CPU build, because on Linux the usual one brings several GB of CUDA."""
        pins = (self.root / "requirements.txt").read_text(encoding="utf-8")
        [version] = re.findall(r"^torch==(\S+)", pins, re.MULTILINE)
        if self._installed(f"torch-{version}*"):
            return
        print("Looking for the CPU build of PyTorch...", flush=True)
        install = ("pip", "install", "--no-deps", f"torch=={version}+cpu")
        if not (self.run(*install, quiet=True) or self.run(*install, "-i", PYTORCH_CPU_INDEX)):
            print(
                "The CPU build could not be fetched. Going on with the usual build, which is\n"
                "several GB; press Ctrl+C if you would rather try again later.",
                flush=True,
            )
