"""What is imported, by whom and when; and what is compiled, and when."""

import ast
import os
import shutil
import sys

import pytest
from running import ALL_KINDS, KPN, PROJECT, finished, write_config

from kpn_cli import kernels
from kpn_cli.cli import main

PACKAGE = PROJECT / "kpn_cli"
LAYERS = ["errors", "files", "kernels", "config", "data", "neighbors", "metrics", "experiment"]
LAYERS += ["report", "api", "cli", "__main__"]
NOT_FOR_A_RUN = {"pandas", "matplotlib", "jinja2", "dask", "distributed", "requests"}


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


def imported_by(*commands):
    script = (
        "import sys; before = set(sys.modules); from kpn_cli.cli import main\n"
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
    assert not modules & (NOT_FOR_A_RUN | {"scipy.stats", "scipy.special"})


def test_a_second_process_compiles_nothing(shop):
    write_config(methods=ALL_KINDS, error_decomposition=True)
    finished([*KPN, "run", "small.yaml"])
    command = [*KPN, "run", "small.yaml", "--overwrite"]
    second = finished(command, env=os.environ | {"NUMBA_DEBUG_CACHE": "1"})
    assert "data loaded" in second.stdout
    assert "data saved" not in second.stdout
    assert "Compiling" not in second.stderr


def test_the_cache_is_keyed_by_every_file_with_a_kernel():
    hashed = {file for pattern in kernels._SOURCES for file in PACKAGE.glob(pattern)}
    with_kernels = {
        file
        for file in PACKAGE.rglob("*.py")
        if any(module.startswith(("kpn_cli.kernels", "numba")) for module in imported_modules(file))
    }
    assert with_kernels
    assert with_kernels <= hashed


@pytest.fixture
def two_kernels(tmp_path):
    """A copy of the package with a kernel that calls one in another file, and a way to call it."""
    shutil.copytree(PACKAGE, tmp_path / "kpn_cli", ignore=shutil.ignore_patterns("__pycache__"))
    folder, head = tmp_path / "kpn_cli/neighbors", "from kpn_cli.kernels import kernel, subkernel\n"
    (folder / "caller.py").write_text(
        f"{head}from kpn_cli.neighbors.callee import inner\n@kernel\ndef outer(): return inner()"
    )
    script = (
        "import logging; logging.basicConfig(level='INFO'); "
        "from kpn_cli.neighbors.caller import outer; print(outer())"
    )

    def call(value, cache):
        (folder / "callee.py").write_text(f"{head}@subkernel\ndef inner(): return {value}")
        environment = os.environ | {"NUMBA_CACHE_DIR": str(cache), "TMPDIR": str(tmp_path)}
        result = finished([sys.executable, "-B", "-c", script], cwd=tmp_path, env=environment)
        assert int(result.stdout) == value
        return result.stderr

    return call


def test_an_edited_callee_takes_effect(two_kernels, tmp_path):
    assert "Compiling kernels" in two_kernels(1, tmp_path / "cache")
    assert "Compiling kernels" not in two_kernels(1, tmp_path / "cache")
    assert "Compiling kernels" in two_kernels(2, tmp_path / "cache")


def test_kernels_work_without_a_place_for_their_cache(two_kernels, tmp_path):
    (tmp_path / "file").touch()
    assert "Set NUMBA_CACHE_DIR" in two_kernels(1, tmp_path / "file" / "cache")
