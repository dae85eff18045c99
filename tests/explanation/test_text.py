import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.tree import DecisionTreeClassifier as SklearnTree

from gputree import DecisionTreeClassifier, export_text
from gputree.table.schema import Feature, FeatureKind
from reference.handmade import Split, build, chain, hostile, loans, nominal, stump, weather

FLOAT = Feature("x", FeatureKind.FLOAT)
FLOAT32 = Feature("x", FeatureKind.FLOAT, single_precision=True)


def branches(model, **options):
    lines = export_text(model, **options).splitlines()[1:]
    return [line.removeprefix("|--- ").rpartition(": ")[0] for line in lines]


def test_cart():
    assert export_text(loans()) == (
        "all rows: no (62.0% of 100 rows)\n"
        "|--- age <= 30: no (90.0% of 40 rows) *\n"
        "|--- age > 30 or missing: yes (56.7% of 60 rows)\n"
        "|   |--- age <= 45: yes (60.0% of 35 rows)\n"
        "|   |   |--- city in {Bergen, Oslo}: yes (90.0% of 20 rows) *\n"
        "|   |   |--- city not in {Bergen, Oslo} or missing: no (80.0% of 15 rows) *\n"
        "|   |--- age > 45 or missing: yes (52.0% of 25 rows)\n"
        "|   |   |--- income is not missing: yes (65.0% of 20 rows)\n"
        "|   |   |   |--- joined <= 2022-01-08 or missing: yes (90.0% of 10 rows) *\n"
        "|   |   |   |--- joined > 2022-01-08: no (60.0% of 10 rows) *\n"
        "|   |   |--- income is missing: no (100.0% of 5 rows) *\n"
    )


def test_c45_shows_weights_and_says_that_it_blends():
    assert export_text(weather(), max_depth=1, show_weights=True) == (
        "all rows: stay (52.6% of 10 rows, weight 9.5)\n"
        "|--- sky = sun: play (66.7% of 6 rows, weight 6) [2, 4] ... 2 leaves\n"
        "|--- sky = rain: stay (85.7% of 4 rows, weight 3.5) [3, 0.5] *\n"
        "|--- sky = snow: stay (no rows) [0, 0] *\n"
        "\n"
        "A missing value takes every branch, in proportion to the branch's weight.\n"
    )


def test_regression():
    model = build(Split(0, [(3, 1e-9), (1, 1234567.8)], 0.5), [FLOAT])
    assert export_text(model, feature_names=["size"], spacing=1).splitlines()[1:] == [
        "|- size <= 0.5 or missing: 1e-09 (3 rows) *",
        "|- size > 0.5: 1,234,568 (1 row) *",
    ]


@pytest.mark.parametrize(
    ("feature", "cut", "expected"),
    [
        (FLOAT, 0.15, "x <= 0.15"),
        (FLOAT, 1 + 2**-52, "x <= 1.0000000000000002"),
        (FLOAT, -np.inf, "x <= -inf"),
        (FLOAT32, float(np.float32(0.2)), "x <= 0.2"),
        (FLOAT32, 0.15000000223517418, "x < 0.15"),
        (Feature("x", FeatureKind.INTEGER), -2.5, "x <= -3"),
        (Feature("x", FeatureKind.INTEGER), 2**53 + 1, "x <= 9007199254740993"),
        (Feature("x", FeatureKind.INTEGER, offset=2**63), 2**64 - 2, f"x <= {2**64 - 2}"),
        (Feature("x", FeatureKind.ORDERED, ("S", "M", "L")), 1, "x <= M"),
        (Feature("x", FeatureKind.DATETIME, unit="us"), 86_400_000_000, "x <= 1970-01-02"),
        (Feature("x", FeatureKind.DATETIME, (), "s", "CET"), 5400, "x <= 1970-01-01 01:30 UTC"),
        (Feature("x", FeatureKind.DURATION, unit="s"), -90, "x <= -0:01:30"),
        (Feature("x", FeatureKind.DURATION, unit="ns"), 7, "x <= 7 nanoseconds"),
    ],
)
def test_thresholds_are_spelt_in_the_column_s_terms(feature, cut, expected):
    assert branches(stump(feature, cut, missing=1))[0] == expected


def test_a_shortened_float32_threshold_splits_float32_values_the_same_way():
    rng = np.random.default_rng(0)
    for cut in (rng.normal(size=200) * 10.0 ** rng.integers(-30, 30, 200)).tolist():
        _, operator, bound = branches(stump(FLOAT32, cut, missing=1))[0].split()
        near = np.float32(cut)
        values = np.array([np.nextafter(near, -np.inf), near, np.nextafter(near, np.inf)])
        printed = {"<": np.less, "<=": np.less_equal}[operator](values, np.float32(bound))
        assert (printed == (values.astype(np.float64) <= cut)).all()


def test_decimals_round_thresholds():
    assert branches(stump(FLOAT, 0.12345), decimals=2) == ["x <= 0.12 or missing", "x > 0.12"]


def test_categories_that_could_be_misread_are_quoted():
    feature = nominal("x", ["a, b", "", "missing", "c"])
    model = stump(feature, None, listed={0: 0, 1: 0, 2: 0, 3: 1}, missing=1)
    assert branches(model) == ["x in {'a, b', '', 'missing'}", "x = c or missing"]


def test_a_branch_for_missing_values_alone():
    model = build(Split(0, [[1, 0], [1, 0], [0, 1]], missing=2), [nominal("x", "ab")], ["n", "y"])
    assert branches(model) == ["x = a", "x = b", "x is missing"]


@pytest.mark.parametrize("model", [hostile(), chain(1499)], ids=["newlines", "deep"])
def test_a_line_for_each_node(model):
    assert len(export_text(model).splitlines()) == model.tree_.n_nodes


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="feature_names has 1 names, but the model needs 4"):
        export_text(loans(), feature_names=["a"])
    with pytest.raises(ValueError, match="max_depth"):
        export_text(loans(), max_depth=-1)
    with pytest.raises(NotFittedError):
        export_text(DecisionTreeClassifier())
    with pytest.raises(TypeError, match="gputree estimator, not sklearn"):
        export_text(SklearnTree())
