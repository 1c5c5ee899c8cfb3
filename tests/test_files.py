"""Files are replaced whole, and what a killed writer leaves does not stay."""

import errno
import fcntl
import sys
from pathlib import Path

from running import contents, started

from kpn_cli import files

WRITER = """
import pathlib, sys
from kpn_cli.files import replacing

with replacing(pathlib.Path(sys.argv[1])) as file:
    file.write(b"slow")
    print(flush=True)
    input()
"""


def writing(path):
    return started([sys.executable, "-c", WRITER, path], stdin=-1)


def test_a_fit_removes_the_partial_model_of_a_killed_one(kpn, shop):
    with writing("out/shop.kpn") as writer:
        writer.stdout.readline()
    assert len(contents("out")) == 1
    kpn("fit", "small.yaml", "--method", "k-NN", "--k", 3, "--out", "out/shop.kpn")
    assert list(contents("out")) == ["shop.kpn"]


def test_a_running_writer_keeps_its_partial_file(tmp_path):
    with writing(tmp_path / "a[1]") as writer:
        writer.stdout.readline()
        files.write_file(tmp_path / "a[1]", "quick")
        assert len(contents(tmp_path)) == 2
        writer.communicate("\n")
    assert contents(tmp_path) == {"a[1]": b"slow"}


def test_so_does_one_in_the_same_process(tmp_path):
    with files.replacing(tmp_path / "a") as file:
        file.write(b"slow")
        files.write_file(tmp_path / "a", "quick")
    assert contents(tmp_path) == {"a": b"slow"}


def test_a_writer_that_is_overtaken_before_it_locks_starts_again(tmp_path, monkeypatch):
    def overtaken(*arguments):
        monkeypatch.undo()
        files.write_file(tmp_path / "a", "quick")
        fcntl.flock(*arguments)

    monkeypatch.setattr(fcntl, "flock", overtaken)
    files.write_file(tmp_path / "a", "slow")
    assert contents(tmp_path) == {"a": b"slow"}


def test_without_locks_files_are_written_and_none_is_removed(tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "no locks")

    monkeypatch.setattr(fcntl, "flock", unsupported)
    with files.replacing(tmp_path / "a") as file:
        file.write(b"slow")
        files.write_file(tmp_path / "a", "quick")
    assert Path(tmp_path / "a").read_bytes() == b"slow"
