"""A config reads the same however it was saved or pasted."""

import pytest

from kpn_cli.config.document import parse_yaml
from kpn_cli.errors import KpnError
from kpn_cli.files import utf8_of

TEXT = "name: Café crème # ours\nsplit:\n  kind: holdout\nk: [5, 10]\nseeds:\n  - 1\n"
CONTENT = {"name": "Café crème", "split": {"kind": "holdout"}, "k": ["5", "10"], "seeds": ["1"]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings(encoding):
    text, name = utf8_of(TEXT.encode(encoding))
    assert (text.decode(), name) == (TEXT, encoding.removesuffix("-sig"))


@pytest.mark.parametrize("space", ["\xa0", "\u202f", "\u3000"])
def test_unusual_spaces_are_spaces_except_within_quotes_or_a_file_name(space):
    text = TEXT.replace(" ", space).replace("\n", f"{space}\n") + f"path: '{space}a'"
    expected = CONTENT | {"name": f"Café{space}crème".replace("\xa0", " "), "path": f"{space}a"}
    assert parse_yaml(text, "f").content == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [(f"```yaml\n{TEXT}```\n", "line 1: .* Remove any ```"), ("a:\n\tb: 1", "line 2: .* not tabs")],
)
def test_a_refusal_names_its_cause(text, message):
    with pytest.raises(KpnError, match=message):
        parse_yaml(text, "f")
