"""What the methods of all algorithms have in common, and the algorithms by name."""

import pkgutil
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, NamedTuple, Self

from pydantic import AfterValidator, ConfigDict, Field, SerializationInfo, model_serializer

from kpn_cli.config.base import Ascending, Count, Name, Section

Discount = Annotated[float, Field(ge=0, le=5)]
Balance = Annotated[float, Field(ge=0, le=1000)]
BalanceTop = Annotated[int, Field(ge=1, le=1000)]
Share = Annotated[float, Field(ge=0, le=1)]
Rank = Annotated[int, Field(ge=2, le=4096)]

SVD_IDF = 0.3
SVD_KEYS = {"svd": 0.0, "svd_factors": None, "svd_idf": SVD_IDF}

_SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400, "y": 365.25 * 86_400}


def seconds_of(duration: str) -> float:
    parts = re.fullmatch(rf"(\d{{1,9}}(?:\.\d+)?) ?({'|'.join(_SECONDS)})", duration)
    if not parts or not float(parts[1]):
        raise ValueError(f"a time is a number above 0 and one of {', '.join(_SECONDS)}, as in 30d")
    return float(parts[1]) * _SECONDS[parts[2]]


def as_number(value: Any) -> Any:
    """A key's value, with a time in seconds."""
    return seconds_of(value) if isinstance(value, str) else value


Duration = Annotated[str, AfterValidator(lambda text: seconds_of(text) and text)]

# Each is imported when a config first names it. Plug-ins add their classes.
ALGORITHMS: dict[str, Any] = {
    "neighborhood": "kpn_cli.models.neighborhood.model:Neighborhood",
    "ease": "kpn_cli.models.ease:Ease",
    "rp3beta": "kpn_cli.models.rp3beta:RP3beta",
    "ials": "kpn_cli.models.ials:Ials",
    "favorites": "kpn_cli.models.favorites:Favorites",
    "next_order": "kpn_cli.models.next_order:NextOrder",
    "popular": "kpn_cli.models.baselines:Popular",
    "random": "kpn_cli.models.baselines:Random",
    "lists": "kpn_cli.models.given_lists:GivenLists",
}
BUILT_IN = tuple(ALGORITHMS)


def model_class(algorithm: str) -> Any:
    found = ALGORITHMS[algorithm]
    return pkgutil.resolve_name(found) if isinstance(found, str) else found


class Method(Section):
    """One value for each parameter of an algorithm. A model's `Parameters` adds its own.

    `variant_of` names the config's method whose lists of values gave this one.
    """

    # The values along which a search steps.
    ranges: ClassVar[Mapping[str, Sequence[Any]]] = {
        "k": (2, 5, 10, 20, 50, 120, 300, 600, 1500),
        "popularity_discount": (0, 0.07, 0.15, 0.22, 0.3, 0.4, 0.5, 0.6, 0.75, 1),
        "half_life": ("1h", "6h", "1d", "3d", "7d", "14d", "30d", "90d", "1y", "3y"),
        "balance": (0, 0.3, 0.6, 1, 1.6, 2.5, 4),
        "svd": (0, 0.15, 0.3, 0.45, 0.6, 0.75, 0.9),
        "svd_factors": (16, 32, 64, 128, 256, 512, 1024, 2048),
        "svd_idf": (0, 0.1, 0.2, 0.3, 0.4, 0.5),
    }

    # A model of orders serves `task: next` alone, and can count ages in orders.
    reads_orders: ClassVar[bool] = False

    algorithm: str = ""
    variant_of: Name | None = None
    k: Ascending[Count] | None = Field(default=None, description="how many neighbours count")
    popularity_discount: Discount = Field(
        default=0.0, description="divides a score by the item's popularity to this power"
    )
    half_life: Duration | None = Field(default=None, description="a rating of this age counts half")
    balance: Balance = Field(
        default=0.0, description="how strongly all lists together are spread over the items"
    )
    balance_top: BalanceTop = Field(
        default=10, description="how many of a list's first places are balanced"
    )
    svd: Share = Field(default=0.0, description="the weight of a low-rank model in the score")
    svd_factors: Rank | None = Field(default=None, description="the rank of that model")
    svd_idf: Share = Field(default=SVD_IDF, description="how much less popular items weigh in it")

    @classmethod
    def unused_keys(cls, keys: Mapping[str, Any]) -> set[str]:
        """The keys that mean nothing beside these."""
        is_unblended = re.fullmatch(r"0*\.?0*", str(keys.get("svd", 0)))
        unused = {"svd_factors", "svd_idf"} if is_unblended else set()
        return unused if "balance" in keys else unused | {"balance_top"}

    @classmethod
    def inherited_keys(cls) -> set[str]:
        """The keys that it takes from a config's `model`."""
        return {"popularity_discount", "half_life", "balance", "balance_top", *SVD_KEYS}

    # Not `when_used="json"`, with which pydantic before 2.14 ignores `include` in other modes.
    @model_serializer(mode="wrap")
    def _only_used_keys(self, usual: Any, info: SerializationInfo) -> dict[str, Any]:
        keys = usual(self)
        unused = self.unused_keys(keys) if info.mode_is_json() else ()
        return {key: value for key, value in keys.items() if key not in unused}

    @property
    def unbalanced(self) -> Self:
        return self.model_copy(
            update={"variant_of": None, "k": None, "balance": 0.0, "balance_top": 10}
        )

    @property
    def plain(self) -> Self:
        """Without the keys that act on the model's finished lists."""
        return self.unbalanced.model_copy(update=SVD_KEYS)

    @property
    def scoring(self) -> Self:
        """Without the keys that act only after scoring: equal for methods that share scores."""
        half_life = None if self.trend else self.half_life
        return self.plain.model_copy(update={"popularity_discount": 0.0, "half_life": half_life})

    @property
    def trend(self) -> str | None:
        """The half-life, where it acts after scoring: as the mean decay of an item's ratings."""
        return self.half_life

    @property
    def needs_dates(self) -> bool:
        return bool(self.half_life) and not self.reads_orders

    @property
    def main_keys(self) -> tuple[str, ...]:
        """Those that a search tunes even where a config has one value."""
        return ("k",) * self.uses_k

    @property
    def uses_k(self) -> bool:
        return False

    @property
    def sign(self) -> float:
        """Lists hold the largest sign x score."""
        return 1.0

    @property
    def averages(self) -> bool:
        """Whether its score is a predicted rating."""
        return False

    @property
    def counts_candidates(self) -> bool:
        """Whether each user has a number of candidate neighbours."""
        return False

    @property
    def scope(self) -> str:
        """`fixed`, `per_prediction` or `draw`; empty for a method that chooses no neighbours."""
        return ""


class StoredMethod(Method):
    """A stored run's method whose plug-in is not loaded. It has its own k if it used any."""

    model_config = ConfigDict(extra="allow")

    @property
    def uses_k(self) -> bool:
        return self.k is not None


class Setting(NamedTuple):
    """One set of top lists, which serves every list length. `k` is 0 where a run has none."""

    method: str
    k: int
    parameters: Any

    @property
    def key(self) -> tuple[str, int]:
        return self.method, self.k

    @property
    def family(self) -> str:
        """The name under which its method was declared."""
        return self.parameters.variant_of or self.method

    @property
    def label(self) -> str:
        has_k = self.k and self.parameters.uses_k
        return f"{self.method}, k = {self.k}" if has_k else self.method

    def value_of(self, key: str) -> Any:
        """As a number, or None."""
        return as_number(self.k if key == "k" else getattr(self.parameters, key))

    def __hash__(self) -> int:
        return hash(self.key)
