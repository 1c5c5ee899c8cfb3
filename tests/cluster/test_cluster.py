import json
import operator
import shutil
import signal
import socket
import sys
from pathlib import Path

import distributed
import pytest
from running import ALL_KINDS, KPN, PROJECT, metric_bytes, started, write_config, write_plugin

from kpn_cli.experiment.cluster import Scheduler, connected
from kpn_cli.workers import Threads

DIES_AT_ITS_FIRST_RESULT = """
import os, pathlib, distributed

class Plugin(distributed.WorkerPlugin):
    def transition(self, key, start, finish, **keys):
        if finish == "memory" and "block" in str(key) and not os.path.exists("died"):
            pathlib.Path("died").touch()
            os.kill(os.getpid(), 9)

async def dask_setup(worker):
    await worker.plugin_add(Plugin(), name="dying")
"""


def at_the_second_seed(action):
    """A worker's preload: it takes the action in place of any block of seed 1."""
    return f"""
import os, time
from kpn_cli.models.neighborhood.model import FittedNeighborhood

def top_n(fitted, histories, n, usual=FittedNeighborhood.top_n):
    if histories.catalog.seed == 1:
        {action}
    return usual(fitted, histories, n)

FittedNeighborhood.top_n = top_n
"""


@pytest.fixture
def local(kpn, shop):
    write_config(seeds=[0, 1])
    kpn("run", "small.yaml", "--out", "local")
    return metric_bytes("local")


def run_on(cluster, wait=300):
    return ["run", "small.yaml", "--out", "out", "--scheduler", cluster.address, "--wait", wait]


def test_a_search_takes_the_same_steps(kpn, shop, cluster):
    cluster.add_worker(threads=2)
    methods = {"k-NN": {"select": "nearest", "svd": [0, 0.3], "balance": [0, 1]}}
    write_config(methods=methods, search=True, choose={}, split={"validation_fraction": 0.2})
    kpn("run", "small.yaml", "--out", "local")
    kpn(*run_on(cluster))
    for file in ("metrics.csv", "tables/shop/validation.csv"):
        assert Path("out", file).read_bytes() == Path("local", file).read_bytes()


def test_every_stage_gives_the_local_results(kpn, shop, cluster):
    for threads in (1, 2):
        cluster.add_worker(threads=threads)
    tuned = {"tune": {"l": 5}, "split": {"validation_fraction": 0.2}}
    methods = ALL_KINDS | {
        "EASE": {"algorithm": "ease", "l2": [50, 500]},
        "RP3beta": {"algorithm": "rp3beta", "balance": 1, "svd": 0.3},
        "k-DN": {"select": "nearest", "decorrelate": 0.5, "half_life": "90d", "balance": [0.5, 2]},
        "iALS": {"algorithm": "ials", "factors": 4, "l2": 1, "iterations": 2},
        "own model": {"algorithm": "together"},
        "own distribution": {"select": "zipf", "exponent": 1},
    }
    write_config(methods=methods, error_decomposition=True, **tuned)
    own = ["--plugin", write_plugin("together.py"), "--plugin", write_plugin("zipf.py")]
    kpn("run", "small.yaml", "--out", "local", *own)
    with distributed.Client(cluster.address, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=300)
    assert "Using 3 thread(s) on 2 worker(s)" in kpn(*run_on(cluster), *own).stderr
    assert metric_bytes("out") == metric_bytes("local")
    here, there = (Path(out, "splits/shop/seed-0") for out in ("local", "out"))
    assert (here / "lists.npy").read_bytes() == (there / "lists.npy").read_bytes()
    results = [json.loads((place / "results.json").read_text()) for place in (here, there)]
    for key in ("rank_correlation", "tuning", "error_decomposition"):
        assert results[0][key] == results[1][key] != []


def test_the_only_worker_is_killed_at_its_first_result_and_replaced(kpn, local, cluster):
    cluster.add_worker(DIES_AT_ITS_FIRST_RESULT, replaced=True)
    kpn(*run_on(cluster))
    assert (cluster.folder / "died").exists()
    assert metric_bytes("out") == local


def test_a_task_that_keeps_killing_its_worker(kpn, local, cluster):
    worker = cluster.add_worker(at_the_second_seed("os._exit(1)"), replaced=True)
    message = kpn(*run_on(cluster), fails=True).stderr
    assert "shop, seed 1: 2 workers died in turn on the same task" in message
    cluster.stop(worker)
    cluster.add_worker()
    assert "Reusing 1 finished" in kpn(*run_on(cluster)).stderr
    assert metric_bytes("out") == local


def test_an_error_on_a_worker_is_reported(kpn, local, cluster):
    cluster.add_worker(at_the_second_seed("raise MemoryError('no room')"))
    message = kpn(*run_on(cluster), fails=True).stderr
    assert "seed 1: the worker at tcp://127.0.0.1:" in message
    assert "failed with MemoryError('no room')" in message


def test_no_worker_at_the_start_or_none_left(kpn, local, cluster):
    with distributed.Client(cluster.address, set_as_default=False) as client:
        assert "has had no worker for 3 s" in kpn(*run_on(cluster, wait=3), fails=True).stderr
        cluster.add_worker(at_the_second_seed("os._exit(1)"))
        client.wait_for_workers(1, timeout=300)
    message = kpn(*run_on(cluster, wait=3), fails=True).stderr
    assert "shop, seed 1: the cluster has had no worker for 3 s" in message
    assert "Reusing 1 finished" in kpn("run", "small.yaml", "--out", "out").stderr
    assert metric_bytes("out") == local


@pytest.mark.parametrize("ending", ["scheduler", "ctrl-c"])
def test_a_run_ends_with_its_scheduler_or_on_ctrl_c(kpn, local, cluster, ending):
    cluster.add_worker(at_the_second_seed("time.sleep(1000)"))

    def interruptible():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with started([*KPN, *run_on(cluster)], preexec_fn=interruptible) as process:
        assert any(line.startswith("shop, seed 0:") for line in process.stderr)
        if ending == "scheduler":
            cluster.stop(cluster.scheduler)
        else:
            process.send_signal(signal.SIGINT)
        process.wait(timeout=60)
        message = process.stderr.read().strip()
    assert len(message.splitlines()) == 1, message
    assert ("lost contact with the cluster" if ending == "scheduler" else "Stopped") in message
    assert process.returncode
    assert "Reusing 1 finished" in kpn("run", "small.yaml", "--out", "out").stderr
    assert metric_bytes("out") == local


@pytest.mark.parametrize(
    ("preload", "found"),
    [
        ("import kpn_cli; kpn_cli.__version__ = '0.0.1'", "has kpn 0.0.1 "),
        ("import sys; sys.modules['kpn_cli'] = None", "has no working kpn"),
        ("import os, sys; sys.path.insert(0, os.path.abspath('edited'))", ", code "),
    ],
    ids=["version", "no kpn", "source"],
)
def test_a_worker_with_another_kpn_is_refused(kpn, shop, cluster, preload, found):
    edited = shutil.copytree(PROJECT / "kpn_cli", cluster.folder / "edited/kpn_cli")
    with (edited / "models/neighborhood/model.py").open("a") as file:
        file.write("# edited\n")
    cluster.add_worker(preload)
    message = kpn(*run_on(cluster), fails=True).stderr
    assert "the worker at tcp://127.0.0.1:" in message
    assert found in message
    assert not Path("out/splits").exists()


def test_a_worker_that_joins_later_is_checked_too(kpn, local, cluster):
    other_once_restarted = """
import os
from kpn_cli.experiment import manifest
if os.path.exists("died"):
    manifest.RESULTS_VERSION = 999
"""
    cluster.add_worker(other_once_restarted + DIES_AT_ITS_FIRST_RESULT, replaced=True)
    message = kpn(*run_on(cluster), fails=True).stderr
    assert "Using 1 thread(s)" in message
    assert "(results version 999," in message


def test_shared_data_is_sent_once_and_results_do_not_pile_up(cluster):
    class Counted(list):
        sent = 0

        def __reduce__(self):
            Counted.sent += 1
            return list, (self[:],)

    def known_tasks(dask_scheduler):
        return len(dask_scheduler.tasks)

    cluster.add_worker(threads=2)
    with (
        connected(Scheduler(cluster.address, 300), Threads(1)) as workers,
        distributed.Client(cluster.address, set_as_default=False) as watcher,
    ):
        found, most = {}, 0
        for at, value in workers.map(operator.getitem, Counted(range(100, 200)), range(100)):
            found[at] = value
            most = max(most, watcher.run_on_scheduler(known_tasks))
    assert found == {at: 100 + at for at in range(100)}
    assert Counted.sent == 1
    assert most < 15


@pytest.fixture
def closed_address():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        return f"tcp://127.0.0.1:{unused.getsockname()[1]}"


def test_an_unreachable_scheduler_costs_nothing(kpn, local, closed_address):
    command = ["run", "small.yaml", "--out", "local", "--scheduler", closed_address, "--wait", 1]
    message = kpn(*command, "--overwrite", fails=True).stderr
    assert f"no Dask scheduler answered at '{closed_address}' within 1 s" in message
    assert metric_bytes("local") == local
    assert "Reusing 2 finished" in kpn(*command).stderr


def test_a_malformed_address(kpn, shop, closed_address):
    command = ["run", "small.yaml", "--wait", 1, "--scheduler"]
    assert "Give one as tcp://HOST:PORT" in kpn(*command, "", fails=True).stderr
    assert "cannot use" in kpn(*command, closed_address.replace("tcp", "xyz"), fails=True).stderr


def test_without_dask_the_message_names_the_extra(kpn, shop, closed_address, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "[cluster]" in kpn("run", "small.yaml", "--scheduler", closed_address, fails=True).stderr
