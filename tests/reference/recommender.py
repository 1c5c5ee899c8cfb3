"""Weights, neighbours, scores and lists."""

import math
from fractions import Fraction

from reference import chance

DEFAULTS = {
    "similarity": "cosine",
    "weights": "positive",
    "significance": 1,
    "min_overlap": 1,
    "neighborhood": "fixed",
    "combiner": "weighted_sum",
    "orientation": "user",
}
WEIGHT_UNITS, SCORE_STEPS = 10**12, 2**30


def exact(rating):
    """The decimal that was written. Whole ones stay integers, which are quicker."""
    return int(rating) if rating == int(rating) else Fraction(str(rating))


def mean(values):
    return Fraction(sum(values), len(values))


def own_unit(ratings):
    """The ratings' common step, doubled until the smallest is from 1 to 2; or that smallest."""
    sizes = {abs(Fraction(rating)) for rating in ratings} - {0} or {Fraction(1)}
    least = min(sizes)
    steps = math.lcm(*((size / least).denominator for size in sizes))
    return least / steps * 2 ** (steps.bit_length() - 1) if steps <= 10**6 else least


def rounded(score, floor):
    """To the nearest 2^-30 of the power of two below |score| + floor."""
    size = abs(score) + floor
    step = Fraction(2) ** (math.frexp(size)[1] - 1) / SCORE_STEPS
    return (math.floor(size / step + Fraction(1, 2)) * step - floor) * (1 if score > 0 else -1)


def _centered(values):
    """Times their number, which no cosine notices."""
    total = sum(values.values())
    return {key: len(values) * value - total for key, value in values.items()}


def correlation(similarity, own, other):
    """In WEIGHT_UNITS, correctly rounded; None where it is undefined."""
    common = own.keys() & other.keys()
    if similarity == "jaccard":
        return round(Fraction(WEIGHT_UNITS * len(common), len(own.keys() | other.keys())))
    if similarity == "pearson":
        own, other = ({key: side[key] for key in common} for side in (own, other))
    if similarity != "cosine":
        own, other = _centered(own), _centered(other)
    product = sum(own[key] * other[key] for key in common)
    squares = sum(x * x for x in own.values()) * sum(y * y for y in other.values())
    if squares == 0:
        return None
    doubled = math.isqrt((2 * WEIGHT_UNITS * product) ** 2 // squares)
    return (doubled + 1) // 2 * (1 if product > 0 else -1)


class Training:
    """A training part, with its tie orders."""

    def __init__(self, ratings, seed):
        self.seed, self.by_user, self.by_item, self._correlations = seed, {}, {}, {}
        for user, profile in ratings.items():
            for item, rating in profile.items():
                self.by_user.setdefault(user, {})[item] = exact(rating)
                self.by_item.setdefault(item, {})[user] = self.by_user[user][item]
        self.user_tie = {user: chance.stream(seed, "user ties", user) for user in self.by_user}
        self.item_tie = {item: chance.stream(seed, "item ties", item) for item in self.by_item}
        self.popularity = {item: len(raters) for item, raters in self.by_item.items()}
        self.likes = {i: sum(r > 0 for r in raters.values()) for i, raters in self.by_item.items()}
        self.unit = own_unit(r for own in self.by_user.values() for r in own.values())
        self.users = sorted(self.by_user, key=self.user_tie.get)
        self.items = sorted(self.by_item, key=lambda i: (-self.popularity[i], self.item_tie[i]))
        self.user_mean = {user: mean(own.values()) for user, own in self.by_user.items()}
        self.item_mean = {item: mean(own.values()) for item, own in self.by_item.items()}

    def correlations(self, orientation, similarity, member):
        """{other: (r, co-rated)}, for the others that share a rating, in the order of an urn."""
        key = orientation, similarity, member
        if key not in self._correlations:
            by_user = orientation == "user"
            profiles, order = (self.by_user, self.users) if by_user else (self.by_item, self.items)
            own = profiles[member]
            self._correlations[key] = {
                other: (correlation(similarity, own, profiles[other]), len(common))
                for other in order
                if other != member and (common := own.keys() & profiles[other].keys())
            }
        return self._correlations[key]


class Recommender:
    """One method at one k. `given` holds another tool's lists, `{user: [item, ...]}`."""

    def __init__(self, training, method, k, given=None):
        self.training, self.method, self.k, self.given = training, DEFAULTS | method, k, given
        self.select = method.get("select")
        self.has_neighbors = self.select not in (None, "popular", "random")
        self.by_user = self.method["orientation"] == "user"
        self.averages = self.method["combiner"] in ("mean_centered", "weighted_mean")
        self.sign = -1 if method.get("recommend") == "least_liked" else 1
        is_rating = self.has_neighbors and self.method["combiner"] != "vote"
        self.unit = training.unit if is_rating else 1
        self._chosen, self._draws, self._scores = {}, {}, {}

    def candidates(self, member):
        """{other: weight in WEIGHT_UNITS}"""
        method, weights = self.method, {}
        found = self.training.correlations(method["orientation"], method["similarity"], member)
        for other, (r, common) in found.items():
            if r is None or common < method["min_overlap"]:
                continue
            if "furthest" in (self.select, method.get("from")):
                r = -r
            weight = Fraction(WEIGHT_UNITS + r, 2) if method["weights"] == "shifted" else max(r, 0)
            support = Fraction(min(common, method["significance"]), method["significance"])
            if round(weight * support) > 0:
                weights[other] = round(weight * support)
        return weights

    def _stream(self, member):
        names = chance.PARAMETERS.get(self.select, ())
        purpose = " ".join([self.select, *(f"{name}={self.method[name]}" for name in names)])
        return chance.stream(self.training.seed, purpose, member)

    def _by_rank(self, member, ranked, count):
        if (member, len(ranked)) not in self._draws:
            logs = chance.rank_log_weights(self.method, len(ranked), count)
            self._draws[member, len(ranked)] = chance.drawn(logs, count, self._stream(member))
        return [ranked[at] for at in self._draws[member, len(ranked)]]

    def _choose(self, member):
        """(neighbour, weight) in the order chosen; per prediction, all those to choose from."""
        weights, method = self.candidates(member), self.method
        tie = self.training.user_tie if self.by_user else self.training.item_tie
        ranked = sorted(weights, key=lambda v: (-weights[v], tie[v]))[: method.get("pool")]
        urn = ranked if method.get("pool") else list(weights)
        fixed = method["neighborhood"] == "fixed"
        count = method.get("draw", self.k) if fixed else len(urn)
        if self.select == "uniform":
            order = chance.shuffled(urn, self._stream(member))
        elif self.select == "empirical":
            logs = [math.log(weights[other]) for other in urn]
            order = [urn[at] for at in chance.drawn(logs, count, self._stream(member))]
        elif self.select in chance.PARAMETERS and fixed:
            order = self._by_rank(member, ranked, count)
        else:
            order = ranked
        return [(other, weights[other]) for other in order[:count]]

    def chosen(self, member):
        if member not in self._chosen:
            self._chosen[member] = self._choose(member)
        return self._chosen[member]

    def voters(self, user, item):
        """(weight, rating, the mean of that neighbour) for those that score the item."""
        t = self.training
        if self.by_user:
            member, ratings, means = user, t.by_item[item], t.user_mean
        else:
            member, ratings, means = item, t.by_user[user], t.item_mean
        voters = [(w, ratings[v], means[v]) for v, w in self.chosen(member) if v in ratings]
        if self.select in chance.PARAMETERS and self.method["neighborhood"] == "per_prediction":
            return self._by_rank(user, voters, self.k)
        return voters[: self.k]

    def lone_predictions(self, user, item):
        """(weight, what that neighbour alone would predict)"""
        voters = self.voters(user, item)
        if self.method["combiner"] != "mean_centered":
            return [(weight, rating) for weight, rating, _ in voters]
        own = self.training.user_mean[user] if self.by_user else self.training.item_mean[item]
        return [(weight, own + rating - theirs) for weight, rating, theirs in voters]

    def user_offset(self, user):
        """The part of a prediction that is left out while scores are rounded and compared."""
        centered = self.by_user and self.method["combiner"] == "mean_centered"
        return self.training.user_mean[user] if centered else 0

    def _score(self, user, item):
        votes = self.lone_predictions(user, item)
        if not votes:
            return None
        if self.method["combiner"] == "vote":
            votes = [(w, int(rating > 0 or self.sign < 0)) for w, rating in votes]
        weight, total = sum(w for w, _ in votes), sum(w * value for w, value in votes)
        if self.averages:
            return Fraction(total, weight) - self.user_offset(user)
        score = (
            Fraction(total, WEIGHT_UNITS) if abs(total) > weight * self.unit / SCORE_STEPS else 0
        )
        discount = self.method.get("popularity_discount")
        return score / Fraction(self.training.popularity[item] ** discount) if discount else score

    def scores(self, user):
        """{unrated item: unrounded score}. Random and given lists score 1 / rank."""
        if user not in self._scores:
            t = self.training
            order = t.items
            if self.select == "random":
                order = chance.shuffled(order, chance.stream(t.seed, "random lists", user))
            elif self.select is None:
                order = self.given.get(user, [])
            unrated = [item for item in order if item in t.by_item and item not in t.by_user[user]]
            if self.select == "popular":
                scores = {item: t.likes[item] for item in unrated}
            elif self.has_neighbors:
                scores = {item: self._score(user, item) for item in unrated}
            else:
                scores = {item: Fraction(1, rank) for rank, item in enumerate(unrated, 1)}
            self._scores[user] = {item: s for item, s in scores.items() if s is not None}
        return self._scores[user]

    def merit(self, score):
        return rounded(self.sign * Fraction(score) / self.unit, int(self.averages))

    def merits(self, user):
        """{item: rounded score}, the larger listed first."""
        return {item: self.merit(score) for item, score in self.scores(user).items()}

    def top_list(self, user, length):
        merits = self.merits(user)
        listed = [item for item in merits if merits[item] > 0 or self.averages or self.sign < 0]
        return sorted(listed, key=lambda i: (-merits[i], self.training.item_tie[i]))[:length]
