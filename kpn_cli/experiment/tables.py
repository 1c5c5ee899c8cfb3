"""A run's raw records as CSV: metrics.csv, and each dataset's settings, validation and choice."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from kpn_cli.config.experiment import Config
from kpn_cli.config.methods import Setting
from kpn_cli.data.writing import as_csv
from kpn_cli.experiment.evaluation import config_measures
from kpn_cli.experiment.record import DatasetRecord, Record, Slice
from kpn_cli.experiment.trials import Trial, means, measures_of, users_of
from kpn_cli.files import file_name
from kpn_cli.metrics.registry import chosen_metrics

METRICS_HEADER = "dataset,seed,method,k,l,metric,value\n"


def metric_rows(dataset: str, trials: Sequence[Trial], config: Config) -> str:
    """One split's part of metrics.csv. It is for programs, so no name is changed."""
    ends = {(metric, l): f",{l},{metric}," for metric, l in config_measures(config)}
    lines = []
    for (method, k, _), part, figures in trials:
        text = io.StringIO()
        csv.writer(text, lineterminator="").writerow([dataset, part.seed, method, k or ""])
        start = text.getvalue()
        lines += [f"{start}{end}{_number(figures[measure])}\n" for measure, end in ends.items()]
    return "".join(lines)


def _number(value: float) -> str:
    return f"{value:.12g}" if value == value else ""


def write_tables(record: Record) -> None:
    """The caller holds the folder's lock."""
    for dataset in record.datasets:
        tables = {"settings": "".join(_settings(dataset))}
        if record.config.choose:
            tables["choice"] = _choice(dataset)
        if dataset.validated:
            is_long = record.config.choose or record.config.search
            tables["validation"] = (_by_seed if is_long else _by_k)(dataset)
        for kind in ("windows", "baskets"):
            if slices := dataset.slices(kind):
                tables[kind] = _slices(slices, record.config)
        for name, text in tables.items():
            record.folder.write(f"tables/{file_name(dataset.name)}/{name}.csv", text)


def _settings(dataset: DatasetRecord) -> Iterator[str]:
    """A whole line at a time, since cell by cell would be a noticeable part of a fast run."""
    metrics = chosen_metrics(dataset.config.metrics)
    users = {summary["seed"]: summary["evaluated_users"] for summary in dataset.summaries}
    yield as_csv(["seed", "method", "k", "l", "scope", "users", *metrics], [])
    for (name, k, method), part, figures in dataset.tested:
        start = as_csv([part.seed, name, k or ""], [])[:-1]
        for l in dataset.config.list_lengths:
            numbers = ",".join([_number(figures[metric, l]) for metric in metrics])
            yield f"{start},{l},{method.scope},{users[part.seed][str(k)]},{numbers}\n"


def _slices(slices: list[Slice], config: Config) -> str:
    rows = (
        [part.seed, *label.values(), setting.method, setting.k or "", l, metric, figures[metric, l]]
        for label, trials in slices
        for setting, part, figures in trials
        for metric, l in config_measures(config)
    )
    return as_csv(["seed", *slices[0].label, "method", "k", "l", "metric", "value"], rows)


def _choice(dataset: DatasetRecord) -> str:
    measures = measures_of(dataset.goals[0])
    overall = (pick for pick in dataset.picks if pick.goal.among is None)
    rows = (
        [part.seed, goal.name, setting.method, setting.k or "", *(figures[m] for m in measures)]
        for goal, _, (setting, part, figures) in sorted(overall, key=lambda p: p.trial.part.seed)
    )
    return as_csv(["seed", "goal", "method", "k", *(metric for metric, _ in measures)], rows)


def _by_seed(dataset: DatasetRecord) -> str:
    """A row for each seed and setting, with its means over the cuts. A search adds their users."""
    measures, rows = measures_of(dataset.goals[0]), []
    for seed in dataset.seeds:
        trials = [trial for trial in dataset.validated if trial.part.seed == seed]
        columns: list[Mapping[Setting, Any]] = [means(trials, measure) for measure in measures]
        users = users_of(trials)
        columns += [users] if dataset.config.search else []
        for one in users:
            rows.append([seed, one.method, one.k or "", *(column[one] for column in columns)])
    names = [metric for metric, _ in measures] + ["users"] * dataset.config.search
    return as_csv(["seed", "method", "k", *names], rows)


def _by_k(dataset: DatasetRecord) -> str:
    """A row for each variant that is tuned and a column for each k, with means over all parts."""
    found = means(dataset.validated, measures_of(dataset.goals[0])[0])
    values = {one.key: value for one, value in found.items() if one.k or one.parameters.variant_of}
    ks = sorted({k for _, k in values})
    rows = (
        [name, dataset.config.methods[name].scope, *(values.get((name, k), "") for k in ks)]
        for name in dict.fromkeys(name for name, _ in values)
    )
    return as_csv(["method", "scope", *(k or "none" for k in ks)], rows)
