"""What a column's name, or one of its cells, suggests that the column holds."""

import math
import re
import unicodedata

_WORDS = {
    "user": "user customer client member reviewer visitor buyer shopper person reader listener "
    "viewer player rater subscriber cust usr",
    "item": "item product movie film book song track article sku asin isbn stock game anime "
    "business recipe video joke prod",
    "rating": "rating score star stars rate overall starrating userrating bookrating movierating "
    "itemrating productrating reviewrating reviewscore ratingvalue",
    "time": "timestamp datetime unixtime unixtimestamp unixreviewtime epoch ts",
    "rank": "rank position pos ranking",
    "count": "quantity qty count play playcount listen listencount click view unit weight",
    "event": "event eventtype eventname action actiontype behavior behaviour behaviortype "
    "interaction interactiontype activity",
}
# These give way to the names above: a table with `movieId` often has a `title` too.
_WEAK_WORDS = {
    "user": "u uid account profile session email author",
    "item": "i iid mid pid title artist album content parentasin course place venue restaurant",
    "rating": "r grade vote preference value",
    "time": "t time date day when created createdat ratedat",
}
_ID_ENDING = re.compile(r"(ids?|idx|index|no|nr|num|number|code|key)$|^id")
_TIME_NAME = re.compile(
    r"(event|order|invoice|purchase|transaction|review|rating|rated|watch(ed)?|unix|epoch)"
    r"(date|datetime|timestamp|at|on)|(event|order|purchase|review|rating)time|daterated"
    r"|(timestamp|time|epoch|ts|date)(ms|s|seconds|millis|utc)"
)
_NOT_A_RATING = re.compile(
    r"(id|idx|index|no|number|count|quantity|qty|price|amount|total|year|month|plays|clicks|views"
    r"|units|weight|age|discount)$|^(unnamed\d*|row|date.*|)$"
)
# Numbers that label a sale, a visit or a place. The ending alone would also fit `rating_code`.
_LABEL = re.compile(
    r"(sales?|purchase)?(invoice|order|receipt|transaction|txn|session|basket|bill|ticket"
    r"|booking|shipment|line|store|shop|branch|zip|post(al)?|phone)(line|nr|num|code|key|ref)?"
)

_NUMBER = re.compile(r"[-+\u2212]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?")
_DATE = re.compile(
    r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}(?![\d.])|(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d$"
    r"|(\w+,? )?(\d{1,2}[- ])?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[- ]\d",
    re.IGNORECASE,
)
# Seconds since 1970 have had nine digits since 1973.
_EPOCH = re.compile(
    r"\d{9,19}([.,]\d+)?|\d([.,]\d+)?[eE]\+?(0?[89]|1\d)|(\d{1,3}[.,\s]){0,3}\d{3}([.,\s]\d{3}){2}"
)
# Spreadsheets count days from 1900: these are the years 1982 to 2064.
_DAY_NUMBER = re.compile(r"[345]\d{4}([.,]\d+)?")


def plain(name: str) -> str:
    """A name without case, punctuation, a unit in brackets or RecBole's `:type`."""
    name = re.sub(r":(token|float)\s*$|\s*[(\[].*[)\]]\s*$", "", name[:200])
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def strength(name: str, role: str) -> int:
    """How strongly a plain name claims a role: 0 for not at all, up to 3."""
    if role == "id":
        return 3 if name == "id" else 0 if strength(name, "name") else strength(name, "item")
    if role == "name":
        thing, ending = re.subn("(name|title|description)$", "", name)
        is_name = ending and (not thing or strength(thing, "item") > 1 or thing == "artist")
        return 0 if not is_name else 2 if name.endswith("description") else 3
    stems = {name, _ID_ENDING.sub("", name, 1)} if role in ("user", "item") else {name}
    stems.add(name.removesuffix("s"))
    if not stems.isdisjoint(_WORDS[role].split()):
        return 3
    if not stems.isdisjoint(_WEAK_WORDS.get(role, "").split()):
        return 1
    if role in ("user", "item") and name.endswith(("name", "title")):
        return 2 * (re.sub("(name|title)$", "", name) in _WORDS[role].split())
    return int(role == "time" and bool(_TIME_NAME.fullmatch(name)))


def id_name(names: list[str]) -> str | None:
    """Of names such as `movie` and `movieid`, the one with the ending."""
    longest = max(names, key=len)
    stem = _ID_ENDING.sub("", longest, 1)
    return longest if sorted(names) == sorted({stem, longest}) else None


def is_never_a_rating(name: str) -> bool:
    return bool(_NOT_A_RATING.search(name) or _LABEL.fullmatch(name))


def is_quantity(name: str) -> bool:
    """Whether a plain name counts pieces bought, and not plays or clicks."""
    return bool(re.search("quantity|quantities|qty|^units?$", name))


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def is_time(cell: str) -> bool:
    return bool(_EPOCH.fullmatch(cell) or _DATE.match(cell))


def is_timestamp(cell: str) -> bool:
    """A time that is unlike a rating in a large unit: a date, or a moment from 1989 to 2039.

    Ratings times a power of ten are round, or else spread beyond these years.
    """
    if not _EPOCH.fullmatch(cell):
        return is_time(cell)
    is_grouped = len(re.findall(r"[.,\s]", cell)) > 1
    number = float(re.sub(r"\D", "", cell) if is_grouped else cell.replace(",", "."))
    is_round = math.isclose(number, float(f"{number:.4g}"), rel_tol=1e-12)
    return not is_round and any(6e8 < number / unit < 2.2e9 for unit in (1, 1e3, 1e6, 1e9))


def is_day_number(cell: str) -> bool:
    return bool(_DAY_NUMBER.fullmatch(cell))


def is_date(cell: str) -> bool:
    """A time that cannot be a numeric id."""
    return bool(_DATE.match(cell)) and not cell.isdigit()
