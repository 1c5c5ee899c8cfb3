import pytest
from reference import orders

from kpn_cli import api

AWKWARD = '<img src=x onerror=alert(1)> & "Ünï" </script> ' + "x" * 90


@pytest.fixture(scope="session")
def awkward_name():
    """That of the item i7. Any other iN is a Thing N."""
    return AWKWARD


@pytest.fixture(scope="session")
def fit():
    """Saves a model of a synthetic order log."""
    log = orders.frame(orders.log())
    log["title"] = ("Thing " + log["item"].str[1:]).replace("Thing 7", AWKWARD)

    def save(path, task="new", **method):
        keys = orders.KEYS | {"items": {"name": "title"}}
        config = {"task": task, "methods": {path.stem: method}}
        api.fit(config, log, method=path.stem, dataset=keys, jobs=1).save(path)
        return path

    return save
