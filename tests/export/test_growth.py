"""Work grows in proportion to the tree. This counts calls; benchmarks/export.py measures time."""

import cProfile
import pstats

import pytest

import gputree
from reference.handmade import bushy


def saved_and_loaded(model):
    gputree.save(model, "model.json")
    return gputree.load("model.json")


def calls(function, model):
    function(model)  # imports are not counted
    with cProfile.Profile() as profile:
        function(model)
    return pstats.Stats(profile).total_calls


@pytest.mark.parametrize(
    "function",
    [
        gputree.export_text,
        gputree.export_rules,
        gputree.export_graphviz,
        gputree.export_html,
        gputree.export_sql,
        gputree.to_sklearn,
        gputree.to_onnx,
        saved_and_loaded,
    ],
)
def test_sixteen_times_the_leaves_take_about_sixteen_times_the_calls(
    function, monkeypatch, tmp_path
):
    monkeypatch.chdir(tmp_path)
    small, large = (calls(function, bushy(n_leaves, "abcd")) for n_leaves in (64, 1024))
    assert large < 20 * small
