"""Check each node of a fitted CART or ID3 tree against the brute-force search."""

import numpy as np
import pytest
from sklearn.base import is_classifier

from gputree.tree import NodeKind
from reference import brute_force
from reference.brute_force import FIRST_CLASS, ROWS, TARGET, WEIGHT
from reference.walk import read_columns, threshold_of, walk

TOLERANCE = 1e-9  # of the node's weighted impurity
EXACT_TIE = 1e-17


class Audit:
    def __init__(self, model, X, y, sample_weight=None):
        self.model, self.tree, self.columns = model, model.tree_, read_columns(X)
        self.is_id3 = type(model).__name__ == "ID3Classifier"
        self.y = np.searchsorted(model.classes_, y) if is_classifier(model) else np.asarray(y)
        self.weights = (
            np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float)
        )
        # Whole counts make a tie a matter of fact, not of rounding.
        self.ties_are_exact = is_classifier(model) and sample_weight is None

    def nodes(self):
        """Yield each node that has rows, once its recorded statistics have been checked."""
        for node, rows, branch in walk(self.tree, self.columns, np.flatnonzero(self.weights)):
            assert self.tree.n_rows[node] == len(rows), f"node {node}"
            if len(rows):
                scorer = self.scorer(rows)
                self.check_statistics(node, rows, scorer)
                yield node, rows, branch, scorer

    def scorer(self, rows):
        arguments = self.model.criterion, self.y[rows], self.weights[rows]
        if is_classifier(self.model):
            return brute_force.Classes(*arguments, len(self.model.classes_))
        return brute_force.Numbers(*arguments)

    def check_statistics(self, node, rows, scorer):
        weight, unit = self.weights[rows].sum(), abs(self.y[rows]).max()
        recorded = self.tree.weight[node], self.tree.value[node], self.tree.impurity[node]
        assert recorded[0] == pytest.approx(weight, rel=1e-9, abs=0), f"node {node}"
        slack = 1e-9 * (1 if is_classifier(self.model) else np.ptp(self.y[rows]) + 1e-6 * unit)
        assert abs(recorded[1] - scorer.value).max() <= slack, f"node {node}"
        # Fixed point resolves a share of the targets' range, however little weight lies there.
        floor = 1e-12 if is_classifier(self.model) else self.resolution(rows) + 1e-30 * unit**2
        impurity = float(scorer.impurity / weight)
        assert recorded[2] == pytest.approx(impurity, rel=1e-6, abs=floor), f"node {node}"

    def resolution(self, rows):
        y = self.y[rows]
        divisor = y.max() if self.model.criterion == "poisson" and y.any() else 1
        return 1e-13 * np.ptp(y) ** 2 / divisor

    def scores(self, scorer, splits):
        """What the criterion maximises, as a share of its scale; -inf for a forbidden split."""
        scores = scorer.gains(splits) / scorer.impurity
        if self.model.criterion == "gain_ratio":
            information = brute_force.entropy(splits[..., WEIGHT])
            # The gain is also what the class tells of the side; light sides keep their digits so.
            untold = brute_force.entropy(splits[..., FIRST_CLASS:].swapaxes(-1, -2)).sum(-1)
            scores = brute_force.ratio(information - untold, information)
        least_weight = getattr(self.model, "min_weight_fraction_leaf", 0) * self.weights.sum()
        fits = splits[..., ROWS] >= self.model.min_samples_leaf
        fits &= splits[..., WEIGHT] >= least_weight
        if self.model.criterion == "poisson":
            fits &= splits[..., TARGET] > 0
        return np.where(fits.all(-1) & (splits.shape[1] > 1), scores, -np.inf)

    def all_scores(self, rows, scorer, feature):
        column = self.columns[feature].take(rows)
        return self.scores(scorer, brute_force.all_splits(column, scorer.sums, self.is_id3))

    def best_scores(self, rows, scorer):
        features = range(len(self.columns))
        return np.array([self.all_scores(rows, scorer, j).max(initial=-np.inf) for j in features])

    def score_of(self, branch, scorer):
        taken, group = np.unique(branch, return_inverse=True)
        return self.scores(scorer, brute_force.sums_by(group, scorer.sums, len(taken))[None])[0]

    def may_split(self, node, rows):
        return (
            self.tree.depth[node] != self.model.max_depth
            and len(rows) >= self.model.min_samples_split
            and np.ptp(self.y[rows]) > 0
        )

    def check_leaf(self, node, best):
        needs_gain = self.is_id3 or self.model.criterion == "error"
        assert best <= (TOLERANCE if needs_gain else -np.inf), f"leaf {node} could score {best}"

    def check_split(self, node, score, best):
        assert score > (0 if self.model.criterion == "error" else -np.inf), f"node {node}"
        assert score >= best.max() - TOLERANCE, f"node {node} scores {score}, not {best.max()}"
        if self.ties_are_exact:
            first = np.argmax(best >= score - EXACT_TIE)
            assert self.tree.feature[node] == first, f"node {node} ties with feature {first}"

    def check_threshold(self, node, rows, score, scorer):
        """It lies midway between its neighbours among the node's values, and no lower cut ties."""
        column = self.columns[self.tree.feature[node]].take(rows)
        threshold = threshold_of(self.tree, node, column)
        values = np.unique(column.values[~column.missing])
        n_below = np.searchsorted(values, threshold, side="right")
        assert 0 < n_below < len(values), f"node {node}"
        low, high = values[n_below - 1 : n_below + 1].tolist()
        if isinstance(low, int):
            assert threshold == (low + high) // 2, f"node {node}"
        elif np.isfinite([low, high]).all():
            assert threshold in (low, pytest.approx(low / 2 + high / 2, 1e-15, 0)), f"node {node}"
        if self.ties_are_exact:
            n_lower = (n_below - 1) * (2 if column.missing.any() else 1)
            lower = self.all_scores(rows, scorer, self.tree.feature[node])[:n_lower]
            assert (lower < score - EXACT_TIE).all(), f"node {node} ties with a lower threshold"


def audited(model, X, y, sample_weight=None):
    """Fit; then each split must be the best there is, and each leaf must have had to stop."""
    audit = Audit(model.fit(X, y, sample_weight), X, y, sample_weight)
    for node, rows, branch, scorer in audit.nodes():
        if not audit.may_split(node, rows):
            assert branch is None, f"node {node} should be a leaf"
        elif branch is None:
            audit.check_leaf(node, audit.best_scores(rows, scorer).max())
        else:
            score = audit.score_of(branch, scorer)
            audit.check_split(node, score, audit.best_scores(rows, scorer))
            if audit.tree.kind[node] == NodeKind.THRESHOLD:
                audit.check_threshold(node, rows, score, scorer)
    return model


def assert_exact(model, X, y, sample_weight=None):
    assert audited(model, X, y, sample_weight).tree_.n_nodes > 1
