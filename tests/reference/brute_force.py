"""Score every split of a node, slowly and plainly.

A group of rows is a vector of sums, and a split is a stack of such vectors, one a branch. The
arithmetic is in long doubles and never subtracts one large sum from another, so it stays accurate
beside a weight or a target that dwarfs the rest.
"""

import itertools

import numpy as np

ROWS, WEIGHT, FIRST_CLASS = 0, 1, 2
TARGET, DEVIATION = 2, 3
MOST_LEVELS_TO_ENUMERATE = 13


def sum_of_others(counts):
    return counts @ (1 - np.eye(counts.shape[-1]))


def ratio(a, b):
    return a / np.where(b > 0, b, np.inf)


def gini(counts):
    return ratio((counts * sum_of_others(counts)).sum(-1), counts.sum(-1))


def entropy(counts):
    return (counts * np.log1p(ratio(sum_of_others(counts), counts))).sum(-1) / np.log(2.0)


def error(counts):
    return sum_of_others(counts).min(-1)


def squared_error(deviation, mean):
    return deviation**2


def poisson(deviation, mean):
    """Half the deviance of `mean + deviation` from `mean`; a series where the terms cancel."""
    u = ratio(deviation, mean)
    direct = (1 + u) * np.log1p(np.where(u > -1, u, 0)) - u
    return mean * np.where(abs(u) < 1e-4, u**2 / 2 - u**3 / 6 + u**4 / 12, direct)


class Classes:
    """The rows of one node of a classifier. Impurities and gains are weighted."""

    def __init__(self, criterion, y, weights, n_classes):
        self._impurity = {"gini": gini, "error": error}.get(criterion, entropy)
        counts = np.eye(n_classes, dtype=np.longdouble)[y] * weights[:, None]
        self.sums = np.column_stack([np.ones(len(y)), weights, counts])
        self.impurity = self._impurity(counts.sum(0))
        self.value = ratio(counts.sum(0), counts.sum())

    def gains(self, splits):
        return self.impurity - self._impurity(splits[..., FIRST_CLASS:]).sum(-1)


class Numbers:
    """The rows of one node of a regressor. Impurities and gains are weighted."""

    def __init__(self, criterion, y, weights):
        self._loss = {"squared_error": squared_error, "poisson": poisson}[criterion]
        y = y.astype(np.longdouble)
        self.value = np.average(y, weights=weights)
        deviation = y - self.value
        deviation -= np.average(deviation, weights=weights)
        self.sums = np.column_stack([np.ones(len(y)), weights, weights * y, weights * deviation])
        self.impurity = weights @ self._loss(deviation, self.value)

    def gains(self, splits):
        weight = splits[..., WEIGHT]
        return (weight * self._loss(ratio(splits[..., DEVIATION], weight), self.value)).sum(-1)


def sums_by(group, sums, n_groups):
    totals = np.zeros((n_groups, sums.shape[1]), sums.dtype)
    np.add.at(totals, group, sums)
    return totals


def cuts(groups):
    """Every way to put a first run of the groups on the left, and the rest on the right."""
    return np.stack([groups.cumsum(0)[:-1], groups[::-1].cumsum(0)[::-1][1:]], axis=1)


def threshold_splits(column, sums):
    """Each cut with the gaps on the left, then on the right; last, gaps against values."""
    known = ~column.missing
    distinct, group = np.unique(column.values[known], return_inverse=True)
    splits = cuts(sums_by(group, sums[known], len(distinct)))
    if known.all():
        return splits
    gaps = sums[~known].sum(0)
    both_ways = (splits[:, None] + np.eye(2)[:, :, None] * gaps).reshape(-1, *splits.shape[1:])
    return np.concatenate([both_ways, [[sums[known].sum(0), gaps]]])


def level_sums(column, sums):
    """A vector for each category that occurs; missing values are one more category."""
    levels, group = np.unique(column.values, return_inverse=True)
    return sums_by(group, sums, len(levels))


def subset_splits(column, sums):
    levels = level_sums(column, sums)
    if len(levels) > MOST_LEVELS_TO_ENUMERATE:
        # Breiman et al. (1984): for two classes or a mean, some cut of this order is best.
        return cuts(levels[np.argsort(levels[:, TARGET] / levels[:, WEIGHT])])
    left = np.array([(0, *rest) for rest in itertools.product([0, 1], repeat=len(levels) - 1)])[1:]
    return np.stack([left @ levels, (1 - left) @ levels], axis=1)


def all_splits(column, sums, multiway):
    """An array of (split, branch, sum)."""
    if not column.n_levels:
        return threshold_splits(column, sums)
    return level_sums(column, sums)[None] if multiway else subset_splits(column, sums)
