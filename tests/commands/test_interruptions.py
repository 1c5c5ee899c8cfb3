"""However a run ends, nothing is half-written, and the same command finishes it."""

import contextlib
import errno
import json
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
from running import contents, finished, metric_bytes, started, write_config

RUN = ["run", "small.yaml", "--out", "out"]

# kpn, except that it stalls with the third split's lists half-written.
STALLING = """
import signal, time
from kpn_cli.__main__ import main
from kpn_cli.models.neighborhood.model import FittedNeighborhood

signal.signal(signal.SIGINT, signal.default_int_handler)
usual = FittedNeighborhood.top_n

def top_n(fitted, histories, n):
    if histories.catalog.seed == 2 and histories.numbers[-1] == len(fitted._train) - 1:
        print("stalled", flush=True)
        time.sleep(1000)
    return usual(fitted, histories, n)

FittedNeighborhood.top_n = top_n
main()
"""


@pytest.fixture
def expected(kpn, shop):
    write_config(seeds=[0, 1, 2, 3])
    kpn("run", "small.yaml", "--out", "undisturbed")
    return metric_bytes("undisturbed")


@contextlib.contextmanager
def stalled_run(jobs):
    with started([sys.executable, "-c", STALLING, *RUN, "--jobs", jobs]) as process:
        assert process.stdout.readline() == "stalled\n", process.stderr.read()
        yield process


def leftovers(folder):
    return list(Path(folder).rglob("*.kpn-partial"))


def test_a_run_at_work_keeps_others_out_and_resumes_after_sigkill(kpn, expected):
    with stalled_run(jobs=2) as process:
        for extra in ([], ["--overwrite"]):
            assert "another kpn is at work in out" in kpn(*RUN, *extra, fails=True).stderr
        process.kill()
        assert process.wait() == -signal.SIGKILL
    assert leftovers("out")
    kept = contents("out/splits")
    messages = kpn(*RUN).stderr
    assert "Reusing 2 finished split(s): shop, seed 0, 1." in messages
    assert "shop, seed 1:" not in messages
    assert "shop, seed 2:" in messages
    assert kept.items() <= contents("out/splits").items()
    assert metric_bytes("out") == expected
    assert not leftovers("out")


@pytest.mark.parametrize("jobs", [1, 2])
def test_ctrl_c_does_not_wait_for_the_block_at_work(kpn, expected, jobs):
    with stalled_run(jobs) as process:
        process.send_signal(signal.SIGINT)
        _, messages = process.communicate(timeout=300)
    assert process.returncode == -signal.SIGINT
    assert messages.endswith("Stopped. Finished work is kept.\n")
    assert "Traceback" not in messages
    assert "Reusing 2 finished" in kpn(*RUN).stderr
    assert metric_bytes("out") == expected
    assert not leftovers("out")


# kpn, with a Ctrl-C at the import of a module.
STARTING = """
import runpy, signal, sys

class Interrupting:
    def find_spec(self, name, *_):
        if name == {module!r}:
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt as error:
                raise ImportError("as compiled libraries do") from error

signal.signal(signal.SIGINT, signal.{handler})
sys.meta_path.insert(0, Interrupting())
runpy.run_module("kpn_cli", run_name="__main__")
"""


@pytest.mark.parametrize("module", ["kpn_cli.cli", "click", "kpn_cli.cli.run", "numpy"])
def test_ctrl_c_during_start_up(kpn, module):
    script = STARTING.format(module=module, handler="default_int_handler")
    result = finished([sys.executable, "-c", script, "run", "demo", "--dry-run"], fails=True)
    assert result.returncode == -signal.SIGINT


def test_a_background_job_still_ignores_ctrl_c():
    script = STARTING.format(module="click", handler="SIG_IGN")
    assert "methods:" in finished([sys.executable, "-c", script, "init"]).stdout


@pytest.mark.parametrize(
    "caller",
    [
        "weakref.finalize(set(), interrupt)",
        "TypeAdapter(Annotated[int, PlainSerializer(lambda _: interrupt())]).dump_python(1)",
    ],
    ids=["swallows", "wraps"],
)
def test_ctrl_c_ends_the_process_whatever_its_caller_does_with_it(caller):
    script = (
        "import signal, weakref; from typing import Annotated\n"
        "from pydantic import PlainSerializer, TypeAdapter; from kpn_cli import __main__, cli\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "interrupt = lambda: signal.raise_signal(signal.SIGINT)\n"
        f"cli.main = lambda **_: {caller}\n"
        "__main__.main()"
    )
    assert finished([sys.executable, "-c", script], fails=True).returncode == -signal.SIGINT


@contextlib.contextmanager
def copies_at_every_step(folder):
    """Copies the folder before each rename or removal: what a kill at that moment would leave."""
    copies = []

    def after_copying(change):
        def step(path, *arguments, **keys):
            if path.exists():
                copies.append(shutil.copytree(folder, f"moment-{len(copies)}"))
            return change(path, *arguments, **keys)

        return step

    with pytest.MonkeyPatch.context() as patch:
        for name in ("rename", "replace", "unlink"):
            patch.setattr(Path, name, after_copying(getattr(Path, name)))
        yield copies


@pytest.mark.parametrize("overwrite", [[], ["--overwrite"]])
def test_a_kill_at_any_step_is_mended_by_the_same_command(kpn, shop, overwrite):
    tiny = {"methods": {"k-NN": {"select": "nearest"}}, "metrics": ["ndcg"]}
    if overwrite:
        kpn("run", write_config("old.yaml", **tiny, k=[1], seeds=[0, 7]), "--out", "out")
    write_config(**tiny, seeds=[0, 1])
    with copies_at_every_step("out") as copies:
        kpn(*RUN, *overwrite)
    assert len(copies) > 20
    for copy in copies:
        kpn("run", "small.yaml", "--out", copy, "--jobs", 1, *overwrite)
        assert metric_bytes(copy) == metric_bytes("out"), copy
        assert contents(copy).keys() == contents("out").keys(), copy


def test_a_file_size_limit_gives_a_message_and_loses_nothing(kpn, expected):
    kpn(*RUN, "--seed", 0)
    before = contents("out")
    limited = (
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)); "
        "from kpn_cli.cli import main; main()"
    )
    for extra in ([], ["--overwrite"]):
        messages = finished([sys.executable, "-c", limited, *RUN, *extra], fails=True).stderr
        assert "File too large. Finished work is kept" in messages
        assert "Warning" not in messages
        assert contents("out") == before
    kpn(*RUN)
    assert metric_bytes("out") == expected


def test_a_disk_that_fills_at_any_write_loses_nothing(kpn, shop, monkeypatch):
    write_config(seeds=[0, 1], metrics=["ndcg"])
    kpn("run", "small.yaml", "--out", "one", "--seed", 0)
    room, sync = [1000], os.fsync

    def filling(descriptor):
        room[0] -= 1
        if room[0] < 0:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        sync(descriptor)

    monkeypatch.setattr(os, "fsync", filling)
    kpn("run", "small.yaml", "--out", shutil.copytree("one", "both"))
    writes = 1000 - room[0]
    assert writes >= 8
    for allowed in range(writes):
        room[0], out = allowed, shutil.copytree("one", f"full-{allowed}")
        assert "No space left" in kpn("run", "small.yaml", "--out", out, fails=True).stderr
        assert metric_bytes(out) in (metric_bytes("one"), metric_bytes("both"))
        assert json.loads(Path(out, "manifest.json").read_text())["splits"]
        assert not leftovers(out)
        room[0] = 1000
        assert "Reusing" in kpn("run", "small.yaml", "--out", out).stderr
        assert metric_bytes(out) == metric_bytes("both")
