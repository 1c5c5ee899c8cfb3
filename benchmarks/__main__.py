"""python -m benchmarks [NAME ...] [--data DIR]: prints a Markdown table. Run nothing beside it."""

import argparse
import os
import platform
import sys
import tempfile
from pathlib import Path

import llvmlite.binding

from benchmarks import floor, load, paths, picking, survey, targets
from benchmarks.bench import ROOT, Bench

TARGETS = (
    paths.models,
    paths.serving,
    targets.grid,
    targets.per_prediction,
    paths.methods,
    paths.balance,
    targets.latency,
)
ON_REQUEST = (
    targets.large,
    targets.wide,
    picking.irspack,
    picking.ten_million,
    load.http,
    load.reloads,
    floor.floor,
    survey.dimensions,
    survey.commands,
)


def main() -> int:
    known = {case.__name__: case for case in (*TARGETS, *ON_REQUEST)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("names", nargs="*", help=f"default: the targets; any of {', '.join(known)}")
    parser.add_argument("--data", type=Path, default=ROOT / "data")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(known):
        parser.error(f"no such benchmark: {', '.join(unknown)}")

    target = os.environ.get("NUMBA_CPU_NAME", "it")
    print(f"Processor: {llvmlite.binding.get_host_cpu_name()}, with kernels compiled for {target}")
    print(f"{platform.platform()}, Python {platform.python_version()}\n")
    print("| job | kpn | beside | result | target | met |\n|---|---|---|---|---|---|")
    missed = False
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), arguments.data)
        bench.warm_up()
        for case in [known[name] for name in arguments.names] or TARGETS:
            for *cells, met in case(bench):
                verdict = "" if met is None else "yes" if met else "NO"
                missed |= verdict == "NO"
                print(f"| {' | '.join(map(str, cells))} | {verdict} |", flush=True)
    return int(missed)


sys.exit(main())
