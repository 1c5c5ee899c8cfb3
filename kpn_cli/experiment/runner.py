"""A whole run: which splits are still to do, and the files that cover all the finished ones."""

import contextlib
import itertools
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tqdm import tqdm

from kpn_cli.config.experiment import Config
from kpn_cli.data.list_files import read_lists
from kpn_cli.errors import Argument, KpnError, Note, quoted
from kpn_cli.experiment.capacity import check_capacity
from kpn_cli.experiment.cluster import Scheduler, connected
from kpn_cli.experiment.folder import RunFolder
from kpn_cli.experiment.inputs import Inputs
from kpn_cli.experiment.manifest import (
    Manifest,
    differences,
    experiment_digest,
    lists_files,
    merged,
    metrics_digest,
    new_manifest,
    now,
    with_datasets,
)
from kpn_cli.experiment.one_split import SplitRunner, Study
from kpn_cli.experiment.stored import StoredSplit
from kpn_cli.experiment.tables import METRICS_HEADER
from kpn_cli.workers import Threads

log = logging.getLogger(__name__)

_PROGRESS = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"


@dataclass(frozen=True)
class Plan:
    """`manifest` covers what the folder holds and what is to come. Pairs are (dataset, seed)."""

    manifest: Manifest
    done: list[tuple[str, int]]
    to_do: list[tuple[str, int]]
    to_remove: list[tuple[str, int]]


def plan_run(inputs: Inputs, folder: RunFolder, overwrite: bool, jobs: int) -> Plan:
    """Refuses a folder that this run cannot add to, and a grid that cannot fit. Writes nothing."""
    for file in lists_files(inputs.config).values():
        read_lists(file)
    config, manifest = inputs.config, new_manifest(inputs.config, inputs.datasets)
    wanted = list(itertools.product([spec.name for spec in config.datasets], config.split_seeds))
    folder.refuse_if_foreign()
    by_name = {dataset.name: dataset for dataset in inputs.datasets}
    to_remove = folder.held() if overwrite else []
    for name, _ in to_remove:
        if inputs.unavailable and (name, config.split_seeds[0]) in wanted and name not in by_name:
            raise KpnError(
                Argument("overwrite"),
                f" would remove the results of {name}, which cannot be computed again.",
                *(Note(" ", error) for error in inputs.unavailable),
            )
    finished: set[tuple[str, int]] = set()
    if not overwrite:
        try:
            manifest, finished = _added_to_folder(manifest, folder, set(wanted))
        except KpnError as error:
            held = describe_splits(folder.held())
            loss = f" That removes all its results: {held}." if held else ""
            raise KpnError(error, loss) from None
    to_do = [pair for pair in wanted if pair not in finished]
    check_capacity(config, [by_name[n] for n, _ in to_do if n in by_name], folder.path, jobs)
    return Plan(manifest, [pair for pair in wanted if pair in finished], to_do, to_remove)


def _added_to_folder(
    new: Manifest, folder: RunFolder, wanted: set[tuple[str, int]]
) -> tuple[Manifest, set[tuple[str, int]]]:
    """The manifest of both, and the splits that are finished."""
    old, finished = folder.manifest(), {stored.key for stored in folder.finished_splits()}
    if old is None:
        if not folder.held() and not (folder.path / "metrics.csv").exists():
            return new, finished
        reason = "its manifest.json is missing"
    else:
        listed = {(one["dataset"], one["seed"]) for one in old["splits"]}
        # A dataset that never got as far as a result may be mended or replaced.
        old = with_datasets(old, {name for name, _ in listed | finished})
        # metrics.csv is made from splits/, so it would lose the rows of a split that is gone.
        gone = listed - finished - {pair for pair in wanted if pair[0] in new["datasets"]}
        missing = (
            f"seed {s} of {quoted(name)} is missing from splits/, or damaged"
            for name, s in sorted(gone)
        )
        reason = next(itertools.chain(differences(old, new), missing), "")
        if not reason:
            return merged(old, new), finished
    raise KpnError(
        f"{folder.path} holds another experiment: {reason}. Choose another ",
        Argument("out"),
        ", or replace it with ",
        Argument("overwrite"),
        ".",
    )


def run_experiment(
    inputs: Inputs,
    folder: RunFolder,
    threads: Threads,
    scheduler: Scheduler | None,
    overwrite: bool,
    study: Study,
) -> None:
    """Computes the missing splits. The caller holds the folder's lock."""
    config, plan = inputs.config, plan_run(inputs, folder, overwrite, threads.jobs)
    by_name = {dataset.name: dataset for dataset in inputs.datasets}
    # Seed by seed, so that a dataset that cannot be run shows early.
    to_do = sorted((pair for pair in plan.to_do if pair[0] in by_name), key=lambda pair: pair[1])
    for split in () if overwrite else itertools.starmap(folder.split, to_do):
        if split.folder.exists():
            log.warning(
                f"{folder.damage(split)} is missing or damaged. Computing that split again."
            )
    if plan.done:
        log.info(f"Reusing {len(plan.done)} finished split(s): {describe_splits(plan.done)}.")

    # An old run is replaced only once every dataset has run, so that bad input costs nothing.
    on_trial = len(by_name) if overwrite else 1
    built: list[StoredSplit] = []
    noted: dict[str, set[str]] = {name: set() for name in by_name}
    with (
        connected(scheduler, threads)
        if scheduler and to_do
        else contextlib.nullcontext(threads) as workers,
        tqdm(total=len(to_do) + 1e-6, bar_format=_PROGRESS, leave=False, disable=None) as bar,
    ):
        runner = SplitRunner(config, workers, bar.update, study)
        for number, (name, seed) in enumerate(to_do, 1):
            bar.set_description_str(f"{name}, seed {seed}")
            built.append(folder.unfinished_split(number))
            try:
                journal = folder.journal(experiment_digest(plan.manifest, name), seed)
                summary = runner.run(by_name[name], seed, built[-1], journal)
            except KpnError as error:
                raise KpnError(f"{name}, seed {seed}: ", error) from None
            if number == on_trial:
                if overwrite:
                    folder.clear()
                if plan.to_remove:
                    log.warning(f"Removed the earlier results: {describe_splits(plan.to_remove)}.")
                folder.write_manifest(plan.manifest)
            while built and number >= on_trial:
                folder.finish(built.pop())
            _log_split(summary, config, noted[name])
            noted[name].update(summary["notes"])
    _publish(plan.manifest, folder)
    folder.remove_journals()


def describe_splits(pairs: Sequence[tuple[str, int]]) -> str:
    by_dataset = itertools.groupby(pairs, key=lambda pair: pair[0])
    return "; ".join(
        f"{name}, seed {', '.join(str(seed) for _, seed in group)}" for name, group in by_dataset
    )


def _log_split(summary: dict[str, Any], config: Config, noted: set[str]) -> None:
    """`noted` are the notes that another seed has given already."""
    whom = "baskets" if config.task == "basket" else "users"
    whom += ", summed over the windows," * (config.split.windows > 1)
    log.info(
        "{dataset}, seed {seed}: {test_ratings:,} test ratings of {test_users:,} {whom} can be "
        "evaluated, and {test_ratings_dropped:,} cannot ({seconds:.1f} s).".format(
            **summary, whom=whom
        )
    )
    if irrelevant := summary["test_ratings_irrelevant"]:
        why = f"are not relevant under `relevant: {config.relevant}`"
        if config.relevant == "positive":
            why = 'are 0 or less, and so no hits. Where 0 means "seen", use `relevant: all`'
        log.warning(f"{irrelevant:,} further test ratings {why}.")
    for note in summary["notes"]:
        if note not in noted:
            log.warning(note)
    if unmet := [k for k, users in summary["evaluated_users"].items() if not users]:
        log.warning(
            f"No user has more than {unmet[0]} candidates, so the metrics from that k on are "
            "empty. Use smaller k, or `evaluate_users: all`."
        )


def _publish(manifest: Manifest, folder: RunFolder) -> None:
    finished = folder.finished_splits()
    summaries = [stored.results["summary"] for stored in finished]
    manifest = with_datasets(manifest, {summary["dataset"] for summary in summaries})
    content = b"".join([METRICS_HEADER.encode(), *(stored.metric_rows() for stored in finished)])
    digest = metrics_digest(content)
    if digest != manifest.get("metrics_sha256"):
        folder.remove_derived()
    folder.write_manifest(
        manifest | {"splits": summaries, "metrics_sha256": digest, "finished": now()}
    )
    folder.write("metrics.csv", content)
