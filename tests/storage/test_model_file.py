import json
import os
import pickle
import stat
import subprocess
import sys

import numpy as np
import pytest
from sklearn.model_selection import KFold

from gputree import DecisionTreeClassifier, load, save
from gputree.atomic import replacing
from gputree.storage.checks import OBSERVED_DTYPES
from gputree.table.schema import Feature, FeatureKind
from reference.handmade import (
    APPLICANTS,
    Split,
    build,
    chain,
    hostile,
    loans,
    nominal,
    stump,
    weather,
)

MODELS = {
    "cart": loans,
    "c45": weather,
    "hostile": hostile,
    "deep": lambda: chain(1499),
    "one leaf": lambda: build((3, 1.5), [Feature("x", FeatureKind.FLOAT)]),
    "infinite": lambda: stump(Feature("x", FeatureKind.FLOAT), -np.inf),
    "uint64": lambda: stump(Feature("x", FeatureKind.INTEGER, offset=2**63), 2**64 - 2),
    "number categories": lambda: build(
        Split(0, [(1, 1), (1, 2), (1, 3), (1, 4)]), [nominal("x", [True, 2, 0.1, np.inf])]
    ),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def refuse_constant(name):
    raise AssertionError(f"{name} is not JSON")


@pytest.mark.parametrize("name", MODELS)
def test_round_trip(name, path):
    model = MODELS[name]()
    save(model, path)
    written = path.read_bytes()
    json.loads(written, parse_constant=refuse_constant)
    for copy in load(path), pickle.loads(pickle.dumps(model)):
        assert type(copy) is type(model)
        assert copy.tree_ == model.tree_
        assert repr(copy.schema_) == repr(model.schema_)
        save(copy, path)
        assert path.read_bytes() == written


@pytest.mark.parametrize("labels", [[False, True], np.uint8([1, 200]), [1.0, 2.0], ["a", "bcd"]])
def test_labels_keep_their_dtype(labels, path):
    model = loans()
    model.classes_ = np.array(labels)
    save(model, path)
    np.testing.assert_array_equal(load(path).classes_, model.classes_, strict=True)


def test_parameters_and_metadata_are_kept_but_not_where_the_model_ran(path):
    model = loans().set_params(max_depth=np.int64(4), class_weight={0: 2.5, "a": 1})
    model.metadata_ = {"na": ["?"]}
    save(model, path)
    written, parameters = path.read_bytes(), model.get_params()
    save(model.set_params(device="cuda", n_jobs=3, verbose=True), path)
    assert path.read_bytes() == written
    assert load(path).get_params() == parameters
    assert load(path).metadata_ == {"na": ["?"]}


def test_a_parameter_that_is_code_is_left_out_with_a_warning(path):
    with pytest.warns(UserWarning, match="cv=KFold.* is not saved"):
        save(loans().set_params(cv=KFold()), path)
    assert load(path).cv == 5


def test_the_pruning_table_is_kept(path):
    X = np.random.default_rng(0).normal(size=(60, 2))
    model = DecisionTreeClassifier(pruning="cross_validation").fit(X, X.sum(axis=1) > 0)
    save(model, path)
    np.testing.assert_equal(vars(load(path).pruning_table_), vars(model.pruning_table_))
    assert load(path).ccp_alpha_ == model.ccp_alpha_


def test_a_model_from_a_gpu_predicts_without_cupy(path):
    X, y = [[0.0], [1.0]], [0, 1]
    save(DecisionTreeClassifier(device="cpu").fit(X, y), path)
    from_cpu, model = path.read_bytes(), DecisionTreeClassifier(device="cuda").fit(X, y)
    save(model, path)
    assert path.read_bytes() == from_cpu
    script = f"""
import pickle, sys
sys.path[:], sys.modules["cupy"] = {sys.path!r}, None
import gputree
for model in gputree.load(sys.argv[1]), pickle.load(sys.stdin.buffer):
    assert model.predict({X}).tolist() == {y}
"""
    subprocess.run([sys.executable, "-c", script, path], input=pickle.dumps(model), check=True)


def test_every_truncation_is_refused(path):
    save(weather(), path)
    whole = path.read_bytes().rstrip()
    for size in range(0, len(whole), 7):
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match="truncated"):
            load(path)


@pytest.mark.parametrize("content", [b"[]", b'{"a": 1}', b"[" * 10**5, pickle.dumps(1)], ids=len)
def test_other_files_are_refused(content, path):
    path.write_bytes(content)
    with pytest.raises(ValueError, match="not a gputree model file"):
        load(path)


def edited(path, keys, value):
    document = part = json.loads(path.read_text())
    for key in keys[:-1]:
        part = part[key]
    part[keys[-1]] = value
    copy = path.with_name("edited.json")
    copy.write_text(json.dumps(document))
    return copy


@pytest.mark.parametrize(
    ("keys", "value", "message"),
    [
        (["version"], 3, "version 3.* newer gputree"),
        (["complete"], [9], "complete column is not tested"),
        (["complete"], [0.0], "integer"),
        (["observed"], {"is_weighted": True} | dict.fromkeys(OBSERVED_DTYPES, ()), "has shape"),
        (["estimator"], "load", "not an estimator"),
        (["tree"], {}, "'kind' is absent"),
        (["tree", "n_children"], [0, 2, 2, 2, 2, 0, 0, 2, 0, 0, 0], "cycle"),
        (["tree", "n_children", 1], 2, "do not add up"),
        (["tree", "feature", 0], 4, "column index is out of range"),
        (["tree", "feature", 0], 1, "does not suit its column"),
        (["tree", "feature", 0], 0.5, "more than integers"),
        (["tree", "feature", 0], 2**40, "out of bounds"),
        (["tree", "missing_branch", 0], 2, "branch is out of range"),
        (["tree", "listed_category", 2], 5, "category is out of range"),
        (["tree", "listed_category", 1], 0, "out of order"),
        (["tree", "listed_branch", 0], -1, "branch is out of range"),
        (["tree", "kind", 3], 4, "wrong number of children"),
        (["tree", "threshold", 0], None, "NaN"),
        (["tree", "weight"], [1.0], "weight has shape"),
        (["tree", "class_order"], [1, 1], "class_order"),
        (["classes", "values"], ["a", "b", "c"], "value has shape"),
        (["features", 3, "unit"], "fortnight", "unknown unit"),
    ],
)
def test_a_damaged_file_is_refused_with_its_fault(keys, value, message, path):
    save(loans(), path)
    with pytest.raises(ValueError, match=message):
        load(edited(path, keys, value))


def test_whatever_loads_after_one_number_changes_can_predict(path):
    rng, n_loaded = np.random.default_rng(0), 0
    save(loans(), path)
    arrays = {k: v for k, v in json.loads(path.read_text())["tree"].items() if isinstance(v, list)}
    for name in rng.choice(list(arrays), 300).tolist():
        keys = ["tree", name, int(rng.integers(len(arrays[name])))]
        try:
            model = load(edited(path, keys, int(rng.choice([-1, 0, 1, 2, 4, 10**9]))))
        except ValueError:
            continue
        n_loaded += 1
        assert model.tree_.is_leaf[model.apply(APPLICANTS)].all()
    assert 0 < n_loaded < 300


def test_a_failed_write_leaves_the_old_file(path):
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX links and modes")
def test_saving_keeps_a_link_and_a_private_mode(path):
    path.touch(0o600)
    link = path.with_name("latest.json")
    link.symlink_to(path)
    save(loans(), link)
    assert link.is_symlink()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert load(path).tree_ == loans().tree_


def test_an_absent_folder_is_reported_under_the_given_name(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent.model\.json"):
        save(loans(), tmp_path / "absent" / "model.json")
