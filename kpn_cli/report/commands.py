"""The commands that the page and the printed answer offer to paste."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from kpn_cli.config.methods import Setting
from kpn_cli.errors import pasteable
from kpn_cli.report.rows import k_of
from kpn_cli.report.run import Results


class Offer(NamedTuple):
    """Lines that say what a setting is good for, and the words of its command, if it has one."""

    lines: list[str]
    command: list[str]


def command_line(arguments: Iterable[str]) -> list[str]:
    return ["kpn", *map(pasteable, arguments)]


def recommend_command(dataset: Results, setting: Setting) -> list[str]:
    """None is offered for a setting chosen on test data, or for another tool's lists.

    A run that kept no command gets placeholders.
    """
    if not dataset.on_validation or setting.parameters.algorithm == "lists":
        return []
    known = dataset.record.info["source"] or dataset.record.info["synthetic"]
    source = ["CONFIG", *(["--dataset", dataset.name] if known else ["--data", "FILE"])]
    source += ["--task", dataset.config.task] * (dataset.config.task != "new")
    source = dataset.typed.source if dataset.typed and dataset.typed.source else source
    k = ["--k", str(setting.k)] if k_of(setting) else []
    method = ["--method", _name_as_measured(dataset, setting), *k, *_seed_option(dataset, setting)]
    return command_line(["recommend", *source, *method, "-l", str(dataset.l)])


def _name_as_measured(dataset: Results, setting: Setting) -> str:
    """In a run of 0.2.0, `balance_top` was 10 where today it follows `choose.l`."""
    name, _, method = setting
    differs = method.balance_top == 10 and dataset.config.defaults.get("balance_top", 10) != 10
    if method.balance and differs and "balance_top" not in name:
        return f"{name}:balance_top=10"
    return name


def _seed_option(dataset: Results, setting: Setting) -> list[str]:
    """Ties and draws follow the seed, which is the config's first unless one is given."""
    tested = (trial.part.seed for trial in dataset.record.tested if trial.setting == setting)
    seed, runs = next(tested, dataset.seeds[0]), dataset.typed.runs if dataset.typed else []
    is_given = seed != dataset.config.seeds[0] or any("--seed" in run for run in runs)
    return ["--seed", str(seed)] * is_given


def offers(dataset: Results, described: Sequence[tuple[str, Setting]]) -> list[Offer]:
    """One for each distinct setting. A line names the setting where no command does."""
    found: dict[str, Offer] = {}
    for line, setting in described:
        offer = found.setdefault(setting.label, Offer([], recommend_command(dataset, setting)))
        offer.lines.append(f"{line}:" if offer.command else f"{line}: {setting.label}")
    return list(found.values())
