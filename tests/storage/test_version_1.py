"""Files of format version 1 open whole.

Never regenerate them: they stand for those that users have kept. `answers.json` has what the
release that fitted four of them answered for some penguins.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from gputree import export_rules, export_text, load, save
from reference.handmade import APPLICANTS, hostile

FOLDER = Path(__file__).parent / "version1"
ANSWERS = json.loads((FOLDER / "answers.json").read_text())
PENGUINS = pd.read_csv(Path(__file__).parents[2] / "examples" / "penguins.csv")
OLD_CART, OLD_SCORE = {"category_penalty": 0}, {"scoring": "accuracy"}
NEW_PARAMETERS = {
    "cart": OLD_CART | OLD_SCORE,
    "hostile": OLD_CART | OLD_SCORE,
    "weighted": OLD_CART | OLD_SCORE,
    "balanced": OLD_CART | OLD_SCORE,
    "regression": OLD_CART,
    "id3": OLD_SCORE,
    "c45": OLD_SCORE,
    "blending": OLD_SCORE,
}


def opened(name):
    return load(FOLDER / f"{name}.json")


def test_handmade_trees_predict_as_they_did():
    cart = opened("cart")
    assert cart.predict(APPLICANTS).tolist() == ["no", "yes", "no", "yes"]
    assert cart.class_weight == {"no": 1, "yes": 1}
    assert cart.pruning_table_.cv_score.tolist() == [-0.45, -np.inf, -0.7]
    days = pd.DataFrame({"sky": ["sun", None], "wind": [12.5, 12.0]})
    assert opened("c45").predict_proba(days)[:, 1] == pytest.approx([0, 6.5 / 9.5])
    assert export_text(opened("hostile")) == export_text(hostile())


@pytest.mark.parametrize("name", ANSWERS)
def test_fitted_trees_predict_as_they_did(name):
    for method, expected in ANSWERS[name].items():
        found = getattr(opened(name), method)(PENGUINS[3::34])
        if found.dtype.kind == "f":
            np.testing.assert_allclose(found, expected, rtol=1e-14)
        else:
            assert found.tolist() == expected


@pytest.mark.parametrize("name", NEW_PARAMETERS)
def test_nothing_is_lost_and_the_old_defaults_are_spelt_out(name, tmp_path):
    path = tmp_path / "model.json"
    save(opened(name), path)
    old, new = (json.loads(file.read_text()) for file in (FOLDER / f"{name}.json", path))
    assert (old["version"], new["version"]) == (1, 2)
    for key in old.keys() - {"version", "parameters", "features"}:
        assert new[key] == old[key]
    for before, after in zip(old["features"], new["features"], strict=True):
        assert before.items() <= after.items()
    assert new["parameters"] == old["parameters"] | NEW_PARAMETERS[name]
    assert new["parameters"]["cv_rule"] == "one_standard_error"
    assert str(export_rules(load(path))) == str(export_rules(opened(name)))


def test_rates_are_recovered_from_under_class_weights():
    """It was fitted with a weight of 8 for "yes", which 20 of the last leaf's 100 rows are."""
    model = opened("weighted")
    assert model.predict_proba([[0], [1]])[:, 1] == pytest.approx([16 / 114, 160 / 240])
    wilson = stats.binomtest(20, 100).proportion_ci(method="wilson")
    assert export_rules(model)[1].rates["yes"] == pytest.approx((0.2, *wilson))


def test_rates_are_recovered_from_under_balanced_weights():
    model = opened("balanced")
    counted = pd.crosstab(model.apply(PENGUINS), PENGUINS["species"], normalize="index")
    for rule in export_rules(model):
        rates = {label: rate.value for label, rate in rule.rates.items()}
        assert rates == pytest.approx(counted.loc[rule.leaf].to_dict())


@pytest.mark.parametrize("name", ["regression", "blending"])
def test_figures_by_sample_weight_say_so_and_claim_no_interval(name):
    for rule in export_rules(opened(name)):
        assert rule.observations().startswith("weighted ")
        assert "[" not in rule.observations()


@pytest.mark.parametrize("name", ["cart", "id3"])
def test_plain_figures_stay_plain(name):
    assert "weight" not in export_text(opened(name))
