"""A whole run: which splits are still to do, and the files that cover all the finished ones."""

import itertools
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tqdm import tqdm

from kpn_cli.config.experiment import Config
from kpn_cli.data.list_files import read_lists
from kpn_cli.data.ratings import Dataset
from kpn_cli.errors import KpnError, quoted, suggestion
from kpn_cli.experiment.capacity import check_capacity
from kpn_cli.experiment.evaluation import METRICS_HEADER
from kpn_cli.experiment.folder import RunFolder
from kpn_cli.experiment.manifest import Manifest, differences, new_manifest, now
from kpn_cli.experiment.one_split import SplitRunner
from kpn_cli.experiment.workers import Threads, Workers
from kpn_cli.metrics.registry import METRICS

log = logging.getLogger(__name__)


def check_metrics(config: Config) -> None:
    tuned = [config.tune.metric] if config.tune else []
    for key, names in (("metrics", config.metrics or ()), ("tune.metric", tuned)):
        for name in names:
            if name not in METRICS:
                raise KpnError(f"{key}: {quoted(name)} is no metric. {suggestion(name, METRICS)}")
    if tuned == ["overlap"]:
        raise KpnError("tune.metric: 'overlap' compares two methods, so it cannot tune one.")


@dataclass(frozen=True)
class Plan:
    """`manifest` covers what the folder holds and what is to come. Pairs are (dataset, seed)."""

    manifest: Manifest
    done: list[tuple[str, int]]
    to_do: list[tuple[str, int]]


def plan_run(
    config: Config, datasets: Sequence[Dataset], folder: RunFolder, overwrite: bool
) -> Plan:
    """Refuses a folder that this run cannot add to. Writes nothing."""
    manifest = new_manifest(config, datasets)
    wanted = list(itertools.product([spec.name for spec in config.datasets], config.split_seeds))
    folder.refuse_if_foreign()
    old = None if overwrite else folder.manifest()
    if old is None:
        return Plan(manifest, [], wanted)

    finished = {stored.key for stored in folder.finished_splits()}
    gone = {(one["dataset"], one["seed"]) for one in old["splits"]} - finished - set(wanted)
    reasons = [
        *differences(old, manifest),
        *(f"seed {seed} of {quoted(name)} is missing from its splits/" for name, seed in gone),
    ]
    if reasons:
        raise KpnError(
            f"{folder.path} holds another experiment: {reasons[0]}. "
            "Choose another --out, or replace it with --overwrite."
        )
    manifest |= {key: old[key] for key in ("started", "splits")}
    manifest["datasets"] = old["datasets"] | manifest["datasets"]
    done = [pair for pair in wanted if pair in finished]
    return Plan(manifest, done, [pair for pair in wanted if pair not in finished])


def run_experiment(
    config: Config,
    datasets: Sequence[Dataset],
    folder: RunFolder,
    threads: Threads,
    workers: Workers,
    overwrite: bool,
) -> None:
    """Computes the missing splits of `datasets`. The caller holds the folder's lock."""
    plan = plan_run(config, datasets, folder, overwrite)
    by_name = {dataset.name: dataset for dataset in datasets}
    to_do = [(by_name[name], seed) for name, seed in plan.to_do if name in by_name]
    given = {m.lists: read_lists(m.lists) for m in config.methods.values() if m.lists}
    check_capacity(config, [dataset for dataset, _ in to_do], folder.path, threads.jobs)
    if plan.done:
        log.info(f"Reusing {len(plan.done)} finished split(s): {describe_splits(plan.done)}.")

    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    with tqdm(total=len(to_do) + 1e-6, bar_format=layout, leave=False, disable=None) as bar:
        runner = SplitRunner(config, given, workers, threads, bar.update)
        for at, (dataset, seed) in enumerate(to_do):
            bar.set_description_str(f"{dataset.name}, seed {seed}")
            with folder.unfinished_split() as built:
                try:
                    summary = runner.run(dataset, seed, built)
                except KpnError as error:
                    raise KpnError(f"{dataset.name}, seed {seed}: {error}") from None
                if at == 0:
                    # Only now, so that input that cannot be run costs nothing.
                    if overwrite:
                        folder.clear()
                    folder.write_manifest(plan.manifest)
                folder.finish(built)
            _log_split(summary)
    _publish(plan.manifest, folder)


def describe_splits(pairs: Sequence[tuple[str, int]]) -> str:
    by_dataset = itertools.groupby(pairs, key=lambda pair: pair[0])
    return "; ".join(
        f"{name}, seed {', '.join(str(seed) for _, seed in group)}" for name, group in by_dataset
    )


def _log_split(summary: dict[str, Any]) -> None:
    log.info(
        "{dataset}, seed {seed}: {test_ratings:,} test ratings of {test_users:,} users can be "
        "evaluated, and {test_ratings_dropped:,} cannot ({seconds:.1f} s).".format(**summary)
    )
    for note in summary["notes"]:
        log.info(note)
    if unmet := [k for k, users in summary["evaluated_users"].items() if not users]:
        log.warning(
            f"No user has more than {unmet[0]} candidates, so the metrics from that k on are "
            "empty. Use smaller k, or `evaluate_users: all`."
        )


def _publish(manifest: Manifest, folder: RunFolder) -> None:
    finished = folder.finished_splits()
    summaries = [stored.results["summary"] for stored in finished]
    folder.write_manifest(manifest | {"splits": summaries, "finished": now()})
    rows = [stored.metric_rows() for stored in finished]
    folder.write("metrics.csv", b"".join([METRICS_HEADER.encode(), *rows]))
