"""A real Dask cluster on 127.0.0.1, with a process for the scheduler and for each worker."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time

import pytest

PRIVATE = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
WITHOUT_KPN = "import sys; sys.modules['kpn_cli'] = None"


class Cluster:
    """Its processes run in a folder of their own, which has none of the run's files."""

    def __init__(self, folder):
        self.folder, self.processes, file = folder, [], folder / "scheduler.json"
        self.scheduler = self._start(
            WITHOUT_KPN, "scheduler", "--port", 0, "--scheduler-file", file
        )
        self.address = None
        while self.address is None:
            assert self.scheduler.poll() is None
            time.sleep(0.05)
            with contextlib.suppress(OSError, ValueError):
                self.address = json.loads(file.read_text())["address"]

    def add_worker(self, preload="", threads=1, replaced=False):
        """`preload` is code that the worker runs first. A `replaced` one restarts if it dies."""
        options = ["--nthreads", threads, "--nanny" if replaced else "--no-nanny"]
        return self._start(preload, "worker", self.address, *options)

    def _start(self, preload, *arguments):
        script = self.folder / f"preload_{len(self.processes)}.py"
        script.write_text(preload)
        command = [sys.executable, "-m", "dask", *arguments, *PRIVATE, "--preload", script]
        settings = {
            "DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "1",
            "DASK_TEMPORARY_DIRECTORY": str(self.folder),
        }
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=self.folder,
            env=os.environ | settings,
            start_new_session=True,
        )
        self.processes.append(process)
        return process

    def stop(self, process):
        if process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@pytest.fixture
def cluster(tmp_path_factory):
    started = Cluster(tmp_path_factory.mktemp("cluster"))
    yield started
    for process in started.processes:
        started.stop(process)
