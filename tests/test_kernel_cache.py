"""What is compiled and when, whatever state the cache is in."""

import os
import shutil
import sys

import pytest
from running import ALL_KINDS, KPN, PROJECT, contents, finished, write_config

CALLER = """
from kpn_cli._kernels.compiling import kernel
from kpn_cli.models.neighborhood.callee import inner

@kernel
def outer(array, at):
    return inner(array, at)
"""
CALLEE = """
from kpn_cli._kernels.compiling import {decorator}

@{decorator}
def inner(array, at):
    return array[at] + {added}
"""
# Index 2 is out of the view's bounds, but within the memory of the array behind it.
CALL = """
import logging, numpy
from kpn_cli.models.neighborhood.caller import outer

logging.basicConfig(level="INFO")
try:
    print(outer(numpy.arange(4)[:2], 2))
except IndexError:
    print("checked")
"""
COMPILES = "Compiling kernels"


@pytest.fixture
def call(tmp_path):
    """Runs a kernel that calls one in another file, in a copy of the package. Gives the log."""
    package = tmp_path / "kpn_cli"
    shutil.copytree(PROJECT / "kpn_cli", package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "models/neighborhood/caller.py").write_text(CALLER)
    (tmp_path / "temporary").mkdir()

    def run(expected="2", added=0, decorator="subkernel", first="", **variables):
        callee = CALLEE.format(decorator=decorator, added=added)
        (package / "models/neighborhood/callee.py").write_text(callee)
        usual = {"NUMBA_CACHE_DIR": "cache", "NUMBA_BOUNDSCHECK": "0", "TMPDIR": "temporary"}
        command = [sys.executable, "-B", "-c", first + CALL]
        result = finished(command, cwd=tmp_path, env=os.environ | usual | variables)
        assert result.stdout.strip() == expected
        assert not list((tmp_path / "temporary").iterdir())
        return result.stderr

    return run


def test_a_second_process_compiles_nothing(shop):
    write_config(methods=ALL_KINDS, error_decomposition=True)
    finished([*KPN, "run", "small.yaml"])
    assert COMPILES not in finished([*KPN, "run", "small.yaml", "--overwrite"]).stderr


def test_an_edited_callee_takes_effect(call):
    assert COMPILES in call()
    assert COMPILES not in call()
    assert COMPILES in call("3", added=1)


def test_a_damaged_file_is_compiled_again_and_replaced(call, tmp_path):
    call("1002", added=1000)
    (other,) = contents(tmp_path / "cache").values()
    shutil.rmtree(tmp_path / "cache")
    call()
    (file,) = tmp_path.glob("cache/*/*")
    sound = file.read_bytes()

    def flipped(at):
        return sound[:at] + bytes([sound[at] ^ 1]) + sound[at + 1 :]

    in_the_code = flipped(len(sound) // 8)
    for damaged in (b"", sound[:-1], bytes(len(sound)), flipped(0), in_the_code, other):
        file.write_bytes(damaged)
        assert COMPILES in call()
    assert COMPILES not in call()


def test_kernels_work_without_a_place_for_their_cache(call, tmp_path):
    (tmp_path / "cache").touch()
    assert "Set NUMBA_CACHE_DIR" in call()


def test_a_full_cache_is_left_clean_and_still_read(call, tmp_path):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert "File too large. Set NUMBA_CACHE_DIR" in call(first=full)
    assert not contents(tmp_path / "cache")
    call()
    assert call(first=full) == ""


@pytest.mark.parametrize("decorator", ["subkernel", "inlined"])
def test_checked_and_unchecked_kernels_are_kept_apart(call, decorator):
    for compiles in (True, False):
        assert (COMPILES in call(decorator=decorator)) == compiles
        assert (COMPILES in call("checked", decorator=decorator, NUMBA_BOUNDSCHECK="1")) == compiles
