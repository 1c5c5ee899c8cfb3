"""What was run, and on what, in words."""

from collections.abc import Iterator

import numpy as np

from kpn_cli.config.splits import SplitSpec
from kpn_cli.data.coverage import covered
from kpn_cli.data.tasks import MOST_ORDERS
from kpn_cli.report import wording
from kpn_cli.report.commands import command_line
from kpn_cli.report.glossary import keys_tried, plain
from kpn_cli.report.run import Results, Run
from kpn_cli.report.table import Column, ReportTable

_COUNTS = {
    "users": "training users",
    "items": "items",
    "train_ratings": "training ratings",
    "test_users": "test users",
    "test_ratings": "test ratings",
    "test_ratings_dropped": "dropped",
}
_REASONS = {
    "new_user": "by users without training ratings",
    "new_item": "of items without training ratings",
    "repeated": "that repeat a training rating",
    "unknown": "whose user or item is new, or that repeat a training rating",
    "alone": "that are alone in their order",
    "unsampled": f"in orders beyond a sample of {MOST_ORDERS:,}",
    "irrelevant": "that are not relevant",
}


def _split_used(dataset: Results) -> SplitSpec:
    """What `kind: auto` came to. The oldest folders have no such kind, and no such entry."""
    used = dataset.record.summaries[0].get("split", {})
    return dataset.config.split.model_copy(update=used)


def seeds_note(dataset: Results) -> str:
    """What the seeds are, under the split that was really used."""
    if (count := len(dataset.seeds)) == 1:
        return ""
    if dataset.record.info["test_sha256"] or _split_used(dataset).cuts_by_time:
        return f"Means are over {count} seeds, which share one split."
    if dataset.config.split.kind == "kfold":
        return f"Means are over {count} folds."
    return f"Means are over {count} seeds, which re-split the same ratings."


def caveats(dataset: Results) -> Iterator[str]:
    """What a reader must know of the test part, and of what is missing."""
    summaries = dataset.record.summaries
    if dataset.record.info["synthetic"]:
        yield wording.SYNTHETIC
    if _split_used(dataset).cuts_by_time and dataset.lists.evaluations:
        yield _dates(dataset)
    counts = [
        (one.get("dropped") or {"unknown": one["test_ratings_dropped"]})
        | {"irrelevant": one.get("test_ratings_irrelevant", 0)}
        for one in summaries
    ]
    by_reason = {text: [one.get(key, 0) for one in counts] for key, text in _REASONS.items()}
    if reasons := [f"{wording.span(n)} {text}" for text, n in by_reason.items() if any(n)]:
        judged = wording.span([one["test_ratings"] for one in summaries])
        judged += " test ratings" + ", counted for each basket" * (dataset.config.task == "basket")
        yield f"The figures rest on {judged}. Left out: {'; '.join(reasons)}."
    if later := summaries[0].get("coverage"):
        yield covered(later, dataset.config.task)
    too_large = (entry for one in summaries for entry in one.get("left_out", ()))
    if names := dict.fromkeys("part of " * one["partly"] + one["method"] for one in too_large):
        yield f"Left out as too large: {wording.listed(names)}."
    for name, lacked in summaries[0].get("lacking", {}).items():
        yield f"Left out: {name}, for want of {lacked}."
    yield other_users_note(dataset)


def other_users_note(dataset: Results) -> str:
    varies = any(len({*one["evaluated_users"].values()}) > 1 for one in dataset.record.summaries)
    return "Only users with more than k candidates count, so each k has other users." * varies


def _dates(dataset: Results) -> str:
    from kpn_cli.data.parsing.times import gives_only_an_order

    times = [one.split.test_times for one in dataset.lists.evaluations]
    ends = np.array([[one.min(), one.max()] for one in times if one is not None])
    if not len(ends) or gives_only_an_order(ends):
        return ""
    first, last = np.datetime_as_string([ends.min(), ends.max()], "D")
    split = _split_used(dataset)
    by_user = (split.kind == "last" or split.by == "user") and not dataset.record.info[
        "test_sha256"
    ]
    whose = ", each user's latest ratings," * by_user
    return f"The test part{whose} runs from {first} to {last}."


def evaluated(dataset: Results) -> ReportTable:
    summaries = dataset.record.summaries
    columns = [Column("seed", "seed", dataset.seeds)]
    columns += [
        Column(key, title, [s[key] for s in summaries], ",") for key, title in _COUNTS.items()
    ]
    if any(irrelevant := [one.get("test_ratings_irrelevant", 0) for one in summaries]):
        columns.append(Column("test_ratings_irrelevant", "not relevant", irrelevant, ","))
    if dataset.config.evaluate_users != "all":
        for k in summaries[0]["evaluated_users"]:
            users = [one["evaluated_users"][k] for one in summaries]
            columns.append(Column(f"users_at_k_{k}", f"users at k = {k}", users, ","))
    note = (
        "A test rating is dropped if its user or item is absent from training, or if the pair is "
        "in training too."
    ) + " A user counts once for each window." * (dataset.config.split.windows > 1)
    title = f"What could be evaluated on {dataset.label}"
    return ReportTable(f"{dataset.tables}/evaluated", title, note, columns)


def methods(run: Run) -> dict[str, str]:
    """Each method's keys, with all the values that were tried."""
    found = {}
    for name, variants in run.config.families.items():
        tried = keys_tried([run.config.methods[variant] for variant in variants])
        found[name] = plain({key: " or ".join(values) for key, values in tried.items()})
    return found


def setup(run: Run) -> dict[str, str]:
    """The config but for its datasets and methods, and the versions."""
    keys = run.config.model_dump(mode="json", exclude={"name", "datasets", "model", "methods"})
    keys |= {"metrics": run.metrics, "versions": run.record.manifest["versions"]}
    return {key: plain(value) for key, value in keys.items() if value not in (None, [], False)}


def commands(dataset: Results) -> list[list[str]]:
    return [command_line(["run", *one]) for one in dataset.typed.runs] if dataset.typed else []


def of_dataset(dataset: Results) -> dict[str, list[str]]:
    info, first = dataset.record.info, dataset.record.summaries[0]
    found = {
        "files' SHA-256": [f"{one['sha256']}  {one['name']}" for one in info.get("files", ())],
        "ratings": ["{ratings:,}, of {items:,} items by {users:,} users".format(**info)],
        "digest of the ratings, in any file form": [info["sha256"]],
        "split used": [plain(first["split"])] if "split" in first else [],
        "notes": [*info["notes"], *first["notes"]],
    }
    return {key: lines for key, lines in found.items() if lines}
