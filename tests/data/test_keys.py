"""No reading key is ignored, and none switches off another check."""

import io

import pandas as pd
import pytest

from kpn_cli.config.datasets import DatasetSpec
from kpn_cli.data.load import dataset_from_frame, load_dataset
from kpn_cli.errors import KpnError

FRAME = pd.DataFrame({"user": ["a"], "item": "x", "rating": 1.125, "time": pd.Timestamp("2024-02")})
TEXT, PARQUET = b"user,item\na,x\n", FRAME.to_parquet()


def sheet(frame):
    frame.to_excel(out := io.BytesIO(), index=False)
    return out.getvalue()


@pytest.fixture
def load(tmp_path):
    def dataset(**keys):
        for key in keys.keys() & {"path", "train", "test"}:
            (tmp_path / key).write_bytes(keys[key])
            keys[key] = tmp_path / key
        stored = DatasetSpec(name="shop", **keys).model_dump_json()
        return load_dataset(DatasetSpec.model_validate_json(stored), tmp_path)

    return dataset


FOR_TEXT = {"encoding": "utf-8", "separator": ",", "quotes": False}
FOR_SPELLING = {"decimal": "comma", "time_format": "%d/%m/%Y"}
FOR_CONTAINERS = {"sheet": "Sheet1", "member": "a.csv"}


@pytest.mark.parametrize(
    ("content", "keys"),
    [
        (TEXT, FOR_SPELLING | FOR_CONTAINERS),
        (PARQUET, FOR_TEXT | FOR_SPELLING | FOR_CONTAINERS | {"header": False}),
        (sheet(FRAME), FOR_TEXT | FOR_SPELLING | {"member": "a.csv"}),
    ],
    ids=["text", "Parquet", "sheet"],
)
def test_a_key_that_would_change_nothing_is_refused(load, content, keys):
    for key, value in keys.items():
        for files in ({"path": content}, {"train": content, "test": content}):
            with pytest.raises(KpnError, match=f"`{key}` would change nothing"):
                load(**files, **{key: value})


def test_a_frame_refuses_the_keys_of_files():
    files = dict.fromkeys(("path", "train", "test"), "a.csv")
    for key, value in (FOR_TEXT | FOR_SPELLING | FOR_CONTAINERS | files).items():
        with pytest.raises(KpnError, match=f"`{key}`"):
            dataset_from_frame(FRAME, {key: value})


def test_a_key_that_one_part_uses_leaves_the_other_alone(load):
    text = b"user;item;rating;time\na;x;1,125;01/02/2024\n"
    for train, test in ((text, PARQUET), (sheet(FRAME), text)):
        dataset = load(train=train, test=test, separator=";", **FOR_SPELLING)
        assert dataset.ratings.digest(True) == dataset.test.digest(True)
    spelt = FRAME.assign(rating="1,125", time="01/02/2024")
    dataset = dataset_from_frame(FRAME, FOR_SPELLING, test=spelt)
    assert dataset.ratings.digest(True) == dataset.test.digest(True)


def test_a_decimal_comma_leaves_a_sheets_numbers_alone(load):
    mixed = sheet(pd.DataFrame({"user": "a", "item": ["x", "y"], "rating": [1.125, "1,250"]}))
    assert load(path=mixed, decimal="comma").ratings.values.tolist() == [1.125, 1.25]


@pytest.mark.parametrize(
    ("content", "columns", "message"),
    [
        ("a,x,45316\n", {"user": 1}, "ratings or times"),
        ("".join(f"{n},7,8,4\n" for n in range(9)), {"rating": 4}, "which column"),
        ("2024-01-25,a,x\n", {"rating": None}, "which column"),
        ("kunde,item\na,x\n", {"rating": None}, "does not name the user"),
    ],
)
def test_a_key_leaves_other_checks_on(load, content, columns, message):
    with pytest.raises(KpnError, match=message):
        load(path=content.encode(), columns=columns)


def test_numbered_columns_leave_a_partly_known_header_a_header(load):
    dataset = load(path=b"kunde,item\na,x\n", columns={"user": 1, "item": 2})
    assert dataset.ratings.user_ids == ["a"]
