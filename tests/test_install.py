"""kpn as users install it. The libraries are this environment's, so that no network is needed."""

import os
import shutil
import site
import sys
import venv
from pathlib import Path

from running import PROJECT, contents, finished, metric_values


def installed(source, folder):
    """The package's folder, in a new environment that cannot see the project's own."""
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    options = ["--no-index", "--no-deps", "--no-build-isolation", "--no-compile"]
    pip = [sys.executable, "-m", "pip", "--python", folder, "install", *options, source]
    (packages / "libraries.pth").write_text("\n".join(site.getsitepackages()))
    finished(pip)
    return packages / "kpn_cli"


def test_a_wheel_and_a_git_url_work_in_an_empty_folder(tmp_path, monkeypatch):
    source, empty = tmp_path / "source", tmp_path / "empty"
    for folder in ("kpn_cli", "configs"):
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(PROJECT / folder, source / folder, symlinks=True, ignore=ignored)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(PROJECT / name, source)
    for name in [name for name in os.environ if name.startswith(("GIT_", "PYTHONPATH"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "kernels"))
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], ["commit", "--message", "Test"]):
        finished([*git, *command])
    empty.mkdir()
    monkeypatch.chdir(empty)

    # This builds the wheel from the source archive.
    finished([sys.executable, "-m", "build", "--no-isolation", source])
    (wheel,) = source.glob("dist/*.whl")
    from_wheel = contents(installed(wheel, tmp_path / "wheel"))
    from_git = contents(installed(f"git+{source.as_uri()}", tmp_path / "git"))
    shutil.rmtree(source)
    assert {"py.typed", "configs/paper.yaml"} <= from_wheel.keys()
    # Each place compiles anew, so equal files stand in for a second whole run.
    assert from_git == from_wheel
    assert "1,183" in finished([tmp_path / "git/bin/kpn", "run", "demo", "--dry-run"]).stdout

    where = [tmp_path / "wheel/bin/python", "-c", "import kpn_cli; print(kpn_cli.__file__)"]
    assert finished(where).stdout.startswith(str(tmp_path / "wheel"))
    assert "Compiling kernels" in finished([tmp_path / "wheel/bin/kpn", "run", "demo"]).stderr
    assert len(metric_values("results/demo")) == 1183 * 11
    finished([tmp_path / "wheel/bin/kpn", "report"])
    assert "synthetic" in Path("results/demo/report.html").read_text("utf-8")
