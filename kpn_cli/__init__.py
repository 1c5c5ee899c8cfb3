"""Experiments with probabilistic neighbourhood selection. Notebooks use `kpn_cli.api`."""

__version__ = "0.3.0"
