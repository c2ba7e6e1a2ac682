"""Imports go one way, so each folder can be read knowing only the ones before it."""

import ast
import subprocess
import sys
from pathlib import Path

import relpos_lib

ORDER = [
    "validation", "offsets", "counting", "attention", "schemes", "sources", "learning",
    "figures", "cli", "explorers", "exercises",
]  # fmt: skip
PACKAGE = Path(relpos_lib.__file__).parent


def test_no_module_imports_from_a_later_layer():
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("relpos_lib."):
                assert ORDER.index(node.module.split(".")[1]) <= ORDER.index(layer), path


def test_the_mathematics_loads_no_plotting_and_figures_load_no_widgets():
    script = (
        "import sys, relpos_lib; assert 'matplotlib' not in sys.modules; "
        "import relpos_lib.figures; assert not {'ipywidgets', 'transformers'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
