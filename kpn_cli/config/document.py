"""YAML to plain values, with every scalar left as typed and every key's line remembered.

PyYAML's own loaders accept repeated keys, and read `no` as false and `007` as 7.
"""

import re
from dataclasses import dataclass, field
from typing import Any

import yaml

from kpn_cli.errors import KpnError, quoted

Location = tuple[str | int, ...]

# Aliases can make a small file describe an endless or enormous value.
_MOST_VALUES, _DEEPEST = 100_000, 20
_UNUSUAL_SPACE = re.compile("[\xa0\u2000-\u200a\u202f\u3000]")
_HINTS = {
    "'\\t'": " Indent with spaces, not tabs.",
    "'`'": " Remove any ``` around the config.",
    "got '{'": " Put quotes around a value that has { in it.",
}


@dataclass
class Document:
    origin: str
    content: Any = None
    lines: dict[Location, int] = field(default_factory=dict)

    def place(self, location: Location) -> str:
        """The file, with the line of this key or of the nearest one around it."""
        while location and location not in self.lines:
            location = location[:-1]
        return f"{self.origin}, line {self.lines[location]}" if location else self.origin


def parse_yaml(text: str, origin: str) -> Document:
    document = Document(origin)
    try:
        root = yaml.compose(_with_usual_spaces(text), yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        place = f"{origin}, line {mark.line + 1}" if mark else origin
        hint = "".join(advice for sign, advice in _HINTS.items() if sign in str(problem))
        raise KpnError(f"{place}: not valid YAML: {str(problem).splitlines()[0]}.{hint}") from None
    if root is None:
        raise KpnError(f"{origin} is empty. `kpn init` prints a config to start from.")
    document.content = _plain(root, (), document)
    return document


def _with_usual_spaces(text: str) -> str:
    """Text from a web page has no-break spaces, which YAML takes for letters.

    Quoted values keep them. Others keep the rarer spaces that a file's name may have.
    """
    spaced = list(_UNUSUAL_SPACE.sub(" ", text))
    for token in yaml.scan("".join(spaced), yaml.SafeLoader):
        start, end = token.start_mark, token.end_mark
        if isinstance(token, yaml.ScalarToken) and start and end and start.line == end.line:
            value = text[start.index : end.index]
            spaced[start.index : end.index] = value.replace("\xa0", " ") if token.plain else value
    return "".join(spaced)


def _plain(node: yaml.Node, location: Location, document: Document) -> Any:
    if len(document.lines) > _MOST_VALUES or len(location) > _DEEPEST:
        raise KpnError(f"{document.origin} is too large or too deeply nested for a config.")
    document.lines.setdefault(location, node.start_mark.line + 1)
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, (*location, at), document) for at, item in enumerate(node.value)]
    if isinstance(node, yaml.MappingNode):
        return _mapping(node, location, document)
    return None if node.tag.endswith(":null") else node.value


def _mapping(node: yaml.MappingNode, location: Location, document: Document) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key_node, value_node in node.value:
        key, line = key_node.value, key_node.start_mark.line + 1
        if not isinstance(key, str):
            raise KpnError(f"{document.origin}, line {line}: a key must be plain text.")
        if key in mapping:
            raise KpnError(
                f"{document.origin}, line {line}: the key {quoted(key)} is repeated, "
                f"first on line {document.lines[*location, key]}. Keep one."
            )
        document.lines[*location, key] = line
        mapping[key] = _plain(value_node, (*location, key), document)
    # YAML's merge key, `<<: *a` or `<<: [*a, *b]`: the mapping's own keys win, and then a's.
    merged = mapping.get("<<")
    for defaults in merged if isinstance(merged, list) else [merged]:
        if isinstance(defaults, dict):
            mapping = {key: value for key, value in (defaults | mapping).items() if key != "<<"}
    return mapping
