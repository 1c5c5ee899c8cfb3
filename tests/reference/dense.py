"""Models as formulas on dense matrices. `x` is the training part, and `rows` are histories."""

import numpy as np


def largest(values, k, ties):
    """Keeps each row's k largest. Of two that are equal on paper, the lower in `ties` wins."""
    kept = np.zeros_like(values)
    for row, own in zip(values, kept, strict=True):
        rounded = [float(f"{value:.9e}") for value in row]
        best = np.lexsort((ties, np.negative(rounded)))[:k]
        own[best] = row[best]
    return kept


def _divided(above, below):
    return np.divide(above, below, out=np.zeros(np.broadcast(above, below).shape), where=below != 0)


def ease(x, rows, l2):
    p = np.linalg.inv(x.T @ x + l2 * np.eye(x.shape[1]))
    return rows @ (np.eye(len(p)) - p / np.diag(p))


def precise_ease_weights(x, l2):
    """l2 P = V diag(l2 / (s^2 + l2)) V', from the singular values s. No Gram matrix is formed."""
    _, singular, vt = np.linalg.svd(x)
    squares = np.pad(singular, (0, len(vt) - len(singular))) ** 2
    p = (vt.T * (l2 / (squares + l2))) @ vt
    return np.eye(len(p)) - p / np.diag(p)


def normalized_ease(x, rows, l2, idf=0, activity_discount=0, standardize=False):
    """EASE on a rescaled matrix. A history is scaled by column as it was, and its scores back."""
    of_items = (x != 0).sum(axis=0) ** -float(idf)
    y = x * of_items / (x != 0).sum(axis=1, keepdims=True) ** activity_discount
    y *= np.sqrt(((x != 0).sum() if standardize else (x**2).sum()) / (y**2).sum())
    return ease(y, rows * of_items, l2) / of_items


def rp3beta(x, rows, k, alpha, beta, ties):
    liked = (x > 0).astype(float)
    per_user, per_item = liked.sum(axis=1).clip(1), liked.sum(axis=0).clip(1)
    to_users = (liked.T / per_item[:, None]) ** alpha * liked.T
    to_items = (liked / per_user[:, None]) ** alpha * liked
    walks = to_users @ to_items / per_item**beta
    np.fill_diagonal(walks, 0)
    walks = largest(walks, k, ties)
    walks = _divided(walks, walks.sum(axis=1, keepdims=True))
    return (rows > 0) @ largest(walks.T, k, ties).T


def least_squares(rows, others, l2, confidence):
    """Half a step of iALS: each row's best vector, given the other side's."""
    vectors = []
    for row in rows:
        weighted = others.T * (1 + confidence * np.abs(row))
        system = weighted @ others + l2 * np.eye(others.shape[1])
        vectors.append(np.linalg.solve(system, weighted @ (row > 0)))
    return np.array(vectors)


def cosines(rows, x, idf=0, shrinkage=0, centered=False):
    """[row, row of x]; 0 for two that share no column. A 0 in a matrix is no rating."""

    def profiles(ratings):
        rated = ratings != 0
        means = _divided(ratings.sum(axis=1), rated.sum(axis=1))[:, None]
        return rated * (ratings - centered * means) / (x != 0).sum(axis=0).clip(1) ** idf

    own, theirs = profiles(rows), profiles(x)
    lengths = np.outer(np.linalg.norm(own, axis=1), np.linalg.norm(theirs, axis=1))
    return _divided(own @ theirs.T, lengths + shrinkage)


def adjusted(weights, rows, x, decorrelate=0, rescale=False, idf=0):
    """`weights[row, row of x]` are those of the chosen neighbours, and 0 for all others."""
    among, solved = cosines(x, x, idf), np.zeros_like(weights)
    for own, new in zip(weights, solved, strict=True):
        chosen = np.flatnonzero(own)
        system = (1 - decorrelate) * np.eye(len(chosen)) + decorrelate * among[chosen][:, chosen]
        new[chosen] = np.linalg.solve(system, own[chosen])
    own, theirs = (np.linalg.norm(m / (x != 0).sum(axis=0) ** idf, axis=1) for m in (rows, x))
    return solved * own[:, None] / theirs if rescale else solved


def z_scores(weights, x):
    """[row, column of x]: each row's prediction, or NaN. No row of x is constant."""
    ratings = np.where(x != 0, x, np.nan)
    means, deviations = np.nanmean(ratings, axis=1)[:, None], np.nanstd(ratings, axis=1)[:, None]
    totals = weights @ (x != 0)
    combined = _divided(weights @ np.nan_to_num((ratings - means) / deviations), totals)
    return np.where(totals > 0, means + deviations * combined, np.nan)


def user_knn(x, rows, k, numbers=None, **keys):
    """`numbers` are the rows' places in `x`, if they are training users."""
    weights = cosines(rows, x, **keys).clip(0)
    if numbers is not None:
        weights[np.arange(len(rows)), numbers] = 0
    return largest(weights, k, np.arange(len(x))) @ x


def item_knn(x, rows, k, ties, **keys):
    weights = cosines(x.T, x.T, **keys).clip(0)
    np.fill_diagonal(weights, 0)
    return rows @ largest(weights, k, ties).T


def assert_lists_follow(lists, scores, rated, tolerance=1e-8):
    """`lists` are one setting's. They hold the best unrated items above 0, with these scores."""
    items, listed_scores = lists.items[0], lists.scores[0]
    assert (items >= 0).any()
    slack = tolerance * np.abs(scores[~rated]).max()
    scores = np.where(rated, 0, scores).clip(0)
    listed_scores = np.where(items >= 0, listed_scores, 0)
    best = -np.sort(-scores, axis=1)[:, : items.shape[1]]
    np.testing.assert_allclose(listed_scores, best, rtol=0, atol=slack)
    own = np.where(items >= 0, np.take_along_axis(scores, items, axis=1), 0)
    np.testing.assert_allclose(listed_scores, own, rtol=0, atol=slack)
