import pytest
from reference import orders
from running import write_config


@pytest.fixture
def rows(kpn):
    """A synthetic order log, saved as orders.csv in `kpn`'s folder."""
    made = orders.log()
    orders.frame(made).to_csv("orders.csv", index=False)
    return made


@pytest.fixture
def config(rows):
    """Writes small.yaml for that log. By default its last two weeks are the test part."""

    def write(**keys):
        dataset = {"name": "shop", "path": "orders.csv"} | orders.KEYS
        usual = {"datasets": [dataset], "split": {"horizon": "14d"}, "k": [10], "list_lengths": [5]}
        return write_config(**usual | {"metrics": ["ndcg", "recall", "gini"]} | keys)

    return write
