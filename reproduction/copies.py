"""Where the public datasets come from: a local copy if there is one, and else kpn's download."""

from pathlib import Path
from typing import Any

from kpn_cli.data.download import read_known
from kpn_cli.data.known import KNOWN

DOWNLOADS = Path(__file__).resolve().parents[1] / "data"

# Within the folder that `make DATA=...` names. kpn's own reading must find their columns.
COPIES = {
    "MT": ["movietweetings-50k/ratings.dat"],
    "ml-latest-small": ["ml-latest-small/ratings.csv"],
    "online-retail": ["online-retail.csv.gz"],
    "lastfm": ["lastfm/user_artists.dat.gz"],
    "gowalla": ["gowalla/train.csv.gz", "gowalla/test.csv.gz"],
}


def entry(name: str, data: Path) -> dict[str, Any]:
    """A known dataset as a config's entry for its files, so that further keys can be added."""
    known, paths = KNOWN[name], [data / file for file in COPIES[name]]
    keys = known.options.model_dump(exclude_unset=True, exclude={"items"})
    if all(path.exists() for path in paths):
        keys = {key: keys[key] for key in keys if key not in ("member", "layout")}
    else:
        read_known(known, DOWNLOADS, repair=True)
        paths = [part.path(DOWNLOADS) for part in known.parts]
    files = zip(("train", "test") if known.test else ("path",), map(str, paths), strict=True)
    least = {key: getattr(known, key) for key in ("min_item_ratings", "min_user_ratings")}
    return {"name": name} | keys | dict(files) | {k: n for k, n in least.items() if n > 1}
