"""The short table that a run ends with."""

from kpn_cli.report.run import Run


def summary(run: Run) -> str:
    lines = []
    for dataset in run.datasets:
        at = dataset.nearest_length()
        metrics = run.metrics[:5]
        lines += [f"{dataset.name}: l = {dataset.lengths[at]}", " ".join(["method", *metrics])]
        for number, method in enumerate(dataset.methods):
            values = (f"{dataset.table(metric)[number, at]:.4f}" for metric in metrics)
            lines.append(" ".join([method, *values]))
    return "\n".join(lines)
