"""kpn as users install it. The libraries are this environment's, so that no network is needed."""

import os
import shutil
import site
import sys
import venv
import zipfile
from pathlib import Path

import pytest
from running import KPN, PROJECT, contents, finished, metric_values


def installed(folder, *source):
    """The package's folder, in a new environment that cannot see the project's own."""
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    options = ["--no-index", "--no-deps", "--no-build-isolation", "--no-compile"]
    pip = [sys.executable, "-m", "pip", "--python", folder, "install", *options, *source]
    (packages / "libraries.pth").write_text("\n".join(site.getsitepackages()))
    finished(pip)
    return packages / "kpn_cli"


@pytest.fixture
def source(tmp_path, monkeypatch):
    """A repository of the project's files as they are now. The test runs in an empty folder."""
    source, empty = tmp_path / "source", tmp_path / "empty"
    for folder in ("kpn_cli", "configs"):
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(PROJECT / folder, source / folder, symlinks=True, ignore=ignored)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(PROJECT / name, source)
    for name in [name for name in os.environ if name.startswith(("GIT_", "PYTHONPATH"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], ["commit", "--message", "Test"]):
        finished([*git, *command])
    finished([*git, "archive", "--output", tmp_path / "source.zip", "HEAD"])
    assert not [file for file in source.rglob("*") if file.is_symlink()]
    empty.mkdir()
    monkeypatch.chdir(empty)
    return source


def test_a_zip_its_sdist_and_a_git_url_give_one_working_package(source, tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "source.zip") as archive:
        archive.extractall(tmp_path / "unzipped")
    # This builds the wheel from the sdist.
    finished([sys.executable, "-m", "build", "--no-isolation", tmp_path / "unzipped"])
    (wheel,) = tmp_path.glob("unzipped/dist/*.whl")
    from_zip = contents(installed(tmp_path / "zip", tmp_path / "source.zip"))
    assert {"py.typed", "configs/paper.yaml"} <= from_zip.keys()
    # Equal files stand in for more whole runs.
    assert contents(installed(tmp_path / "sdist", wheel)) == from_zip
    assert contents(installed(tmp_path / "git", f"git+{source.as_uri()}")) == from_zip
    shutil.rmtree(source)

    kpn = tmp_path / "zip/bin/kpn"
    where = [tmp_path / "zip/bin/python", "-c", "import kpn_cli; print(kpn_cli.__file__)"]
    assert finished(where).stdout.startswith(str(tmp_path / "zip"))
    assert "kpn_cli.__main__" in kpn.read_text(), "this start is the one that readies Ctrl-C"
    assert "k-FN2" in finished([kpn, "run", "paper", "--dry-run"]).stdout
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "kernels"))
    assert "Compiling kernels" in finished([kpn, "run", "demo"]).stderr
    assert len(metric_values("results/demo")) == 1183 * 11
    finished([kpn, "report"])
    assert "synthetic" in Path("results/demo/report.html").read_text("utf-8")


def test_an_editable_install_and_a_checkout_read_the_configs_at_the_top(source, tmp_path):
    installed(tmp_path / "editable", "--editable", source)
    (source / "configs/paper.yaml").write_text("edited")
    assert finished([tmp_path / "editable/bin/kpn", "init", "paper"]).stdout == "edited"
    assert finished([*KPN, "init", "paper"], cwd=source).stdout == "edited"
