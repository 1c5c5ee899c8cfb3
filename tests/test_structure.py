"""What is imported, by whom and when."""

import ast
import os
import re
import sys

from running import PROJECT, finished

from kpn_cli._kernels import compiling as kernels
from kpn_cli.cli import main

PACKAGE = PROJECT / "kpn_cli"
LAYERS = [
    "errors",
    "files",
    "memory",
    "workers",
    "_kernels",
    "config",
    "data",
    "ranking",
    "models",
    "metrics",
    "plugins",
    "experiment",
]
LAYERS += ["report", "paper", "serving", "api", "server", "cli", "__main__"]
NOT_FOR_A_RUN = {"pandas", "matplotlib", "jinja2", "dask", "distributed", "requests", "fastapi"}


def imported_modules(file):
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{file} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_follow_the_data():
    edges = {
        (file.relative_to(PACKAGE).parts[0].removesuffix(".py"), module.split(".")[1], file)
        for file in PACKAGE.rglob("*.py")
        for module in imported_modules(file)
        if module.startswith("kpn_cli.") and module != "kpn_cli.__version__"
    }
    assert len(edges) > 50
    assert [edge for edge in edges if LAYERS.index(edge[0]) < LAYERS.index(edge[1])] == []


def test_the_report_does_not_ask_how_the_run_picked():
    for file in (PACKAGE / "report").rglob("*.py"):
        assert not re.search(r"config\.(tune|choose|picks)", file.read_text("utf-8")), file


def test_serving_needs_no_experiment():
    for file in (PACKAGE / "serving").rglob("*.py"):
        assert not any(m.startswith("kpn_cli.experiment") for m in imported_modules(file)), file


def test_only_the_command_line_words_a_flag():
    """The report's commands are the one place where the library writes a command line."""
    files = [file for file in PACKAGE.rglob("*.py") if "cli" not in file.relative_to(PACKAGE).parts]
    flagged = {
        file.relative_to(PACKAGE).as_posix()
        for file in files
        if re.search(r'[" ]--[a-z]{2}', file.read_text("utf-8"))
    }
    assert flagged == {"report/commands.py"}


def imported_by(*commands):
    script = (
        "import sys; before = set(sys.modules); import kpn_cli.__main__\n"
        "from kpn_cli.cli import main\n"
        f"for command in {commands}: main(command, standalone_mode=False)\n"
        "print(*set(sys.modules) - before)"
    )
    return set(finished([sys.executable, "-c", script]).stdout.splitlines()[-1].split())


def test_help_imports_only_click():
    modules = imported_by(["--help"], *([name, "--help"] for name in main.commands))
    packages = {name.split(".")[0] for name in modules} - sys.stdlib_module_names
    assert packages == {"kpn_cli", "click"}


def test_run_and_recommend_import_no_heavy_library_that_they_do_not_use(shop):
    recommend = ["recommend", "small.yaml", "--method", "E", "--k", "3", "-l", "3", "--out", "x"]
    modules = imported_by(["run", "small.yaml"], recommend)
    assert "numba" in modules
    assert not modules & (NOT_FOR_A_RUN | {"scipy.stats"})


def test_an_import_writes_nothing(tmp_path):
    files = (file.relative_to(PROJECT).with_suffix("") for file in PACKAGE.rglob("*.py"))
    modules = ", ".join(".".join(file.parts).removesuffix(".__init__") for file in files)
    home = tmp_path / "home"
    home.mkdir()
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR", "TMPDIR"], str(home))
    # Matplotlib keeps a list of fonts of its own.
    places["MPLCONFIGDIR"] = str(tmp_path / "matplotlib")
    finished([sys.executable, "-B", "-c", f"import {modules}"], cwd=home, env=os.environ | places)
    assert list(home.iterdir()) == []


def test_the_cache_is_keyed_by_every_file_with_a_kernel():
    hashed = set(kernels._FILES)
    with_kernels = {
        file
        for file in PACKAGE.rglob("*.py")
        if any(
            module.startswith(("kpn_cli._kernels.compiling", "numba"))
            for module in imported_modules(file)
        )
    }
    assert with_kernels
    assert with_kernels <= hashed
