"""What is timed on the CPU, against whom, and the speed-up that gputree aims for."""

from dataclasses import dataclass, replace
from typing import Any

from benchmarks.data import Categories, Generated, MostlyZeros, Real
from benchmarks.jobs import Fit, FitC45, NewProcess, Predict


@dataclass(frozen=True)
class Case:
    name: str
    table: Generated | MostlyZeros | Categories | Real
    job: Any  # has measure(contender, data)
    aims: dict[str, float | None]  # by peer: its time over gputree's, or None to compare only


MILLION = Generated()
DEPTH_12 = Fit({"max_depth": 12})
COUNTS = replace(MILLION, n_classes=None, counts=True)
POISSON = Fit({"max_depth": 12, "criterion": "poisson"})
# The score rises with every second column from the eighth on.
MONOTONIC = Fit({"max_depth": 12, "monotonic_cst": [0] * 8 + [1, 0] * 8 + [0] * 4})
BINNED = {"LightGBM": 7, "XGBoost": 7}
EXACT = {"scikit-learn": 80} | BINNED
HEADLINE = dict.fromkeys(BINNED, 2)
UNAIMED = dict.fromkeys(EXACT)


def variant(name: str, job: Fit = DEPTH_12, **changes: Any) -> Case:
    """Another kind of table, of 400,000 rows."""
    table = replace(Generated(400_000), **changes)
    # The boosters grow a tree for each class, so more than two would not be a like comparison.
    return Case(name, table, job, {"scikit-learn": 20} if (table.n_classes or 0) > 2 else HEADLINE)


CASES = [
    Case("depth-6", MILLION, Fit({"max_depth": 6}), EXACT),
    Case("depth-12", MILLION, DEPTH_12, EXACT),
    Case("unlimited", MILLION, Fit(), {"scikit-learn": 60}),
    Case("max-bins", MILLION, Fit({"max_depth": 12, "max_bins": 255}), dict.fromkeys(BINNED, 6)),
    Case("10M-rows", Generated(10_000_000), DEPTH_12, {}),
    Case("1M-regression", replace(MILLION, n_classes=None), DEPTH_12, dict.fromkeys(BINNED, 5)),
    Case("1M-poisson", COUNTS, POISSON, dict.fromkeys(BINNED, 5)),
    Case("1M-monotonic", MILLION, MONOTONIC, dict.fromkeys(BINNED, 5)),
    variant("skewed-float64", columns="skewed", dtype="float64"),
    variant("sparse-fortran", columns="sparse", layout="Fortran"),
    variant("correlated-frame", columns="correlated", layout="DataFrame"),
    variant("regression", n_classes=None),
    variant("12-classes", n_classes=12),
    variant("400-columns", n_rows=40_000, n_features=400),
    variant("entropy", Fit({"max_depth": 12, "criterion": "entropy"})),
    variant("weights", weighted=True),
    variant("weighted-regression", weighted=True, n_classes=None),
    variant("missing", columns="missing"),
    variant("noise", signal=0),
    Case("sparse", MostlyZeros(), Fit(), {"scikit-learn": 2}),
    Case("categories", Categories(), DEPTH_12, {"LightGBM": 2}),
    Case("1000-classes", Generated(30_000, 20, 1000), Fit(), {"scikit-learn": None}),
    Case("5000-rows", Generated(5000), Fit(), {"scikit-learn": 3}),
    Case("150-rows", Generated(150, n_features=4, n_classes=3), Fit(), {"scikit-learn": 1}),
    Case("flights", Real("flights"), DEPTH_12, UNAIMED),
    Case("kddcup99", Real("kddcup99"), Fit(), {"scikit-learn": None}),
    Case("fashion-mnist", Real("fashion-mnist-10k"), Fit(), {"scikit-learn": None}),
    Case("c45-flights", Real("flights", numeric_only=False), FitC45(), {"J48": 30}),
    Case("c45-kddcup99", Real("kddcup99", numeric_only=False), FitC45(), {"J48": 30}),
    Case("predict-batch", MILLION, Predict(), {"scikit-learn": 4, "XGBoost": 2}),
    Case("predict-row", Generated(200_000), Predict(1), {"scikit-learn": 2}),
    Case("process-warm", Generated(50_000), NewProcess(cold=False), {"scikit-learn": 1 / 1.5}),
    Case("process-cold", Generated(50_000), NewProcess(cold=True), {"scikit-learn": 1 / 10}),
]
