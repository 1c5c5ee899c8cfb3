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
    "interaction interactiontype activity feedback feedbacktype liked clicked",
}
# These give way to the names above: a table with `movieId` often has a `title` too.
_WEAK_WORDS = {
    "user": "u uid account profile session email author",
    "item": "i iid mid pid title artist album content parentasin course place venue restaurant",
    "rating": "r grade vote preference value",
    "time": "t time date day when created createdat ratedat",
    "count": "amount",
}
# Parts of longer names and words of other languages, by their weight. They only guide a guess.
_HINTS = {
    "user": {
        3: "user|customer|client|member|visitor|buyer|shopper|reviewer|kunde|nutzer|klant"
        "|utilisateur|usuario|utente",
        2: "email|anonymous|distinct|cookie|device|account",
        1: "session",
    },
    "item": {
        3: "sku|asin|isbn|ean|gtin|product|produ[ik]t|prodotto|arti[ck](le|el|ul|ol)",
        2: "item|variant|movie|book|song|track",
    },
    "rating": {1: "rating|star|score|bewertung|stern|note|nota|voto|valora|puntua"},
    "time": {1: "time|dat|ts|zeit|fecha|at|ms"},
}
# What may follow such a word in the name of an id, as in user_pseudo_id but not user_agent.
_ID_WORDS = re.compile(
    r"([en]?(ids?|no|nr|num(ber|mer|ero)?|code|key|ref|pseudo|unique|email|uuid|hash))*"
)
_NAME_WORDS = re.compile(r"n?(name|title|description|bezeichnung)")
_EVENT = re.compile(
    r"(wc|page|product|item|order|addto|removefrom)?"
    r"(view|click|pv|read|play|watch|skip|cart|basket|wishlist|add|remove|fav|favou?rite|save|star"
    r"|(dis|un)?like|thumbs?(up|down)|(up|down)vote|purchase|buy|bought|order|transaction|checkout"
    r"|sale|kauf|paid|shipped|delivered|complete|return|refund|retoure|cancell?|fail)"
    r"(e?d)?(item|product)?"
)
# The first pattern that fits an event gives its weight.
_EVENT_WEIGHTS = {
    "return|refund|dislike|unlike|thumbs?down|downvote|hide|notinterested|retoure|storn": -5,
    "remove": -3,
    "cancel|fail|skip|^(false|no|0)$": 0,
    "purchase|buy|bought|order|transaction|checkout|^sale|kauf": 5,
    "cart|basket|added|wish|like|fav|save|^star(red)?$|thumbs?up|upvote": 3,
    "view|click|^(pv|read|play(ed)?|watch(ed)?|paid|shipped|delivered|(wc)?completed?)$": 1,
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

_ORDER = re.compile(r"(invoice|order|receipt|transaction|basket)(id|no|nr|num(ber)?|code)?")
# What an export may put in place of a guest's id.
GUEST_IDS = {"0", "-1", "guest", "gast", "anonymous", "anon", "unknown", "undefined"}
GUEST_IDS |= {"null", "none", "nan", "na", "n/a", "#n/a", "\\n", "-", "(not set)"}
GUEST_IDS |= {"00000000-0000-0000-0000-000000000000"}

_NUMBER = re.compile(r"[-+\u2212]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?")
_DATE = re.compile(
    r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}(?![\d.])|(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d($|[T ]\d\d)"
    r"|\d{4}-?W[0-5]\d(-?[1-7])?($|T)"
    r"|(\w+,? )?(\d{1,2}[- ])?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[- ]\d",
    re.IGNORECASE,
)
_WHOLE_DATE = re.compile(
    r"((19|20)\d\d([-/.][01]?\d[-/.][0-3]?\d|[01]\d[0-3]\d(?=[T ])|-?W[0-5]\d-?[1-7])"
    r"|[0-3]?\d[-/.][0-3]?\d[-/.](19|20)\d\d|[0-3]?\d/[0-3]?\d/\d\d|([0-3]\d[-.]){2}\d\d"
    r"|(\w+,? )?(\d\d?[- ])?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[- ]"
    r"(\d\d?,? )?(19|20)?\d\d)((T|,? +)\d\d?:?\d\d.*)?",
    re.IGNORECASE,
)
_COMPACT_TIME = re.compile(
    r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])"
    r"(([01]\d|2[0-3])([0-5]\d([0-5]\d(\d{3})?)?)?)?(\.0)?"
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


def is_order(name: str) -> bool:
    return bool(_ORDER.fullmatch(name))


def strength(name: str, role: str) -> int:
    """How strongly a plain name claims a role: 0 for not at all, up to 3."""
    if role == "id":
        return 3 if name == "id" else 0 if strength(name, "name") else strength(name, "item")
    if role == "name":
        thing, ending = re.subn("(name|title|description)$", "", name.removeprefix("line"))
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


def hints_at(title: str, role: str) -> float:
    """The weight of a part of a column's name that suggests a role, or 0."""
    name = plain(title)
    for weight, words in _HINTS[role].items():
        for word in re.finditer(words, name):
            rest = name[word.end() :]
            if role not in ("user", "item") or _ID_WORDS.fullmatch(rest.removeprefix("s")):
                return weight
            if _NAME_WORDS.fullmatch(rest) or rest.endswith("id"):
                return 0.5
    return 0


def is_event(cell: str) -> bool:
    """Whether a value is a usual word for what a user did, or for the state of an order."""
    return bool(_EVENT.fullmatch(plain(cell)))


def event_weight(event: str) -> int:
    """A guess at how much an event says for an item."""
    return next((w for words, w in _EVENT_WEIGHTS.items() if re.search(words, plain(event))), 1)


def is_other_date(name: str) -> bool:
    """Whether a name is that of a user's or an item's date, and not of the row's."""
    return bool(
        re.search("birth|^dob$|geburt|release|signup|regist|joined|since|expir|version", name)
    )


def is_of_days(name: str) -> bool:
    """Whether a name makes a number such as 45316 a spreadsheet's date."""
    return bool(re.search(r"^date|(date?|datum|day|fecha|edat)$", name))


def is_later_date(name: str) -> bool:
    return bool(
        re.search("ship|deliver|updat|modif|fulfil|cancel|complet|receiv|sent|liefer", name)
    )


def is_label(name: str) -> bool:
    return bool(_LABEL.fullmatch(name))


def id_name(names: list[str]) -> str | None:
    """Of names such as `movie` and `movieid`, the one with the ending."""
    longest = max(names, key=len)
    stem = _ID_ENDING.sub("", longest, 1)
    return longest if sorted(names) == sorted({stem, longest}) else None


def is_never_a_rating(name: str) -> bool:
    return bool(_NOT_A_RATING.search(name) or _LABEL.fullmatch(name))


def is_quantity(name: str) -> bool:
    """Whether a plain name counts pieces bought, and not plays or clicks."""
    is_other = re.search("refund|return|cancel|ship|invoiced|backorder|stock|price", name)
    words = "quantit|qty|^units?$|menge$|^anzahl$|cantidad|aantal"
    return not is_other and bool(re.search(words, name))


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def is_time(cell: str) -> bool:
    return bool(_EPOCH.fullmatch(cell) or _DATE.match(cell))


def is_timestamp(cell: str) -> bool:
    """A time that is unlike a rating in a large unit: a date, or a moment from 1989 to 2039.

    Ratings times a power of ten are round, or else spread beyond these years.
    """
    if is_compact_time(cell):
        return True
    if not _EPOCH.fullmatch(cell):
        return is_time(cell)
    is_grouped = len(re.findall(r"[.,\s]", cell)) > 1
    number = float(re.sub(r"\D", "", cell) if is_grouped else cell.replace(",", "."))
    is_round = math.isclose(number, float(f"{number:.4g}"), rel_tol=1e-12)
    return not is_round and any(6e8 < number / unit < 2.2e9 for unit in (1, 1e3, 1e6, 1e9))


def is_compact_time(cell: str) -> bool:
    """A date and perhaps a clock, without punctuation: 20240125 or 20240125103000."""
    return bool(_COMPACT_TIME.fullmatch(cell))


def is_whole_date(cell: str) -> bool:
    """A date with its year and perhaps a clock, and not a version or a code that resembles one."""
    return bool(_WHOLE_DATE.fullmatch(cell))


def is_recent_moment(cell: str) -> bool:
    """Digits that are a time without punctuation, or one since 1970 that lies in 2001 to 2033."""
    is_epoch = re.fullmatch(r"1\d{9}(\d{3}){0,3}(\.\d{1,9})?", cell) and is_timestamp(cell)
    return bool(is_epoch) or is_compact_time(cell)


def is_day_number(cell: str) -> bool:
    return bool(_DAY_NUMBER.fullmatch(cell))


def is_date(cell: str) -> bool:
    """A time that cannot be a numeric id."""
    return bool(_DATE.match(cell)) and not cell.isdigit()
