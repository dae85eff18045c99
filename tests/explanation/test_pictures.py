import inspect
import io
import itertools
import shutil
import subprocess
import sys
from types import SimpleNamespace
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
import sklearn.tree
from matplotlib import pyplot as plt
from matplotlib.patches import FancyBboxPatch

from gputree import export_graphviz, plot_importances, plot_pruning, plot_tree
from gputree.explanation.layout import lay_out
from gputree.explanation.wording import printable
from gputree.table.schema import Feature, FeatureKind
from reference.handmade import HOSTILE, Split, build, bushy, chain, hostile, loans, weather

matplotlib.use("agg")

LONG_NAMES = [f"average_monthly_{word}_over_the_last_twelve_months" for word in "WMiab"]
needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def words_in(svg):
    """The text that an SVG shows, without the spaces that wrapping may move."""
    texts = ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")
    return "".join("".join(text.text or "" for text in texts).split())


def assert_shows_hostile_text(svg):
    for text in HOSTILE:
        assert "".join(printable(text).split()) in words_in(svg)


def as_svg(figure):
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(buffer := io.BytesIO(), format="svg")
    return buffer.getvalue()


@pytest.mark.parametrize("own_axes", [False, True])
def test_32_leaves_with_long_names_do_not_overlap(own_axes):
    model = bushy(32, LONG_NAMES, ["defaulted within a year", "repaid in full", "written off"])
    figure = plot_tree(model, ax=plt.subplots(figsize=(18, 24))[1] if own_axes else None)
    [ax] = figure.axes
    boxes = [p.get_window_extent() for p in ax.patches if isinstance(p, FancyBboxPatch)]
    assert len(boxes) == 63
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    for text in ax.texts[:-3]:  # the last three are the key
        extent = text.get_window_extent()
        assert any(box.contains(*extent.p0) and box.contains(*extent.p1) for box in boxes)
        assert text.get_fontsize() >= (6 if own_axes else 9.99)
    assert all(figure.bbox.contains(*box.p0) and figure.bbox.contains(*box.p1) for box in boxes)


def test_boxes_of_any_size_do_not_overlap():
    rng = np.random.default_rng(0)
    for _ in range(30):
        depths = [0]
        for _ in range(25):
            depths.append(int(rng.integers(1, depths[-1] + 2)))
        boxes = lay_out(depths, rng.uniform(5, 200, (len(depths), 2)).tolist())
        for a, b in itertools.combinations(boxes, 2):
            assert a.right < b.left or b.right < a.left or a.bottom < b.top or b.bottom < a.top


def test_a_large_tree_is_cut_off_and_says_so():
    texts = [text.get_text() for text in plot_tree(chain(1499)).axes[0].texts]
    assert "... 1,468 leaves" in texts


def test_scikit_learn_s_options():
    figure = plot_tree(
        loans(),
        feature_names=np.array(["years", "b", "c", "d"]),
        class_names=["refuse", "grant"],
        max_depth=1,
        filled=False,
        impurity=True,
        node_ids=True,
        proportion=True,
        fontsize=20,
    )
    texts = figure.axes[0].texts
    expected = ["years <= 30", "refuse (90.0% of 40.0% of rows)", "impurity 0.18", "node 1"]
    assert [text.get_text() for text in texts[4:8]] == expected
    assert texts[0].get_fontsize() == pytest.approx(20, rel=0.01)


@pytest.mark.parametrize("plot", [plot_tree, plot_importances])
@pytest.mark.parametrize("open_figure", [plt.figure, lambda: plt.subplots(1, 2)[0]])
def test_a_blank_current_figure_is_drawn_in_and_a_used_one_is_kept(plot, open_figure):
    figure = open_figure()
    assert plot(loans()) is figure
    n_drawn = len(figure.gca().patches)
    assert n_drawn > 0
    assert plot(loans()) is not figure
    assert len(figure.gca().patches) == n_drawn


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [(sklearn.tree.plot_tree, plot_tree), (sklearn.tree.export_graphviz, export_graphviz)],
)
def test_every_option_of_scikit_learn_s_is_taken(theirs, ours):
    _, *options = inspect.signature(theirs).parameters
    assert set(options) <= set(inspect.signature(ours).parameters)


@pytest.mark.parametrize(("label", "n_labelled"), [("all", 11), ("root", 1), ("none", 0)])
def test_label_says_which_boxes_name_their_figures(label, n_labelled):
    drawn = as_svg(plot_tree(loans(), label=label, impurity=True))
    assert words_in(drawn).count("impurity") == n_labelled
    assert export_graphviz(loans(), label=label).count(" rows)") == n_labelled


def test_parallel_leaves_share_the_last_column():
    ax = plot_tree(loans(), leaves_parallel=True).axes[0]
    boxes = [p.get_window_extent() for p in ax.patches if isinstance(p, FancyBboxPatch)]
    assert sum(box.x0 == max(b.x0 for b in boxes) for box in boxes) == loans().get_n_leaves()
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    assert "{rank=same; 1 5 6 9 10 8}" in export_graphviz(loans(), leaves_parallel=True)


def test_fill_colors_replace_the_palette():
    colours = ["red", (0, 0, 1)]
    *_, no, yes = plot_tree(loans(), fill_colors=colours).axes[0].patches
    assert (no.get_facecolor(), yes.get_facecolor()) == ((1, 0, 0, 1), (0, 0, 1, 1))
    assert '"#ff9999"' in export_graphviz(loans(), fill_colors=colours)  # the pure leaf
    with pytest.raises(ValueError, match="fill_colors has 1 colours, but the model needs 2"):
        plot_tree(loans(), fill_colors=["red"])
    with pytest.raises(ValueError, match="label must be one of"):
        plot_tree(loans(), label="leaves")


def test_a_regression_tree_is_darker_where_its_mean_is_higher():
    model = build(Split(0, [(1, -5.0), (1, 5.0)], 0.5), [Feature("x", FeatureKind.FLOAT)])
    middle, low, high = (sum(p.get_facecolor()) for p in plot_tree(model).axes[0].patches)
    assert low > middle > high


@pytest.mark.parametrize("plot", [plot_tree, plot_importances])
def test_hostile_text_stays_text_in_plots(plot):
    assert_shows_hostile_text(as_svg(plot(hostile())))


def test_importances_are_sorted_and_limited():
    model = loans()
    [ax] = plot_importances(model, max_features=2).axes
    order = np.argsort(-model.feature_importances_)[:2]
    assert [label.get_text() for label in ax.get_yticklabels()] == list(
        model.feature_names_in_[order]
    )
    assert [bar.get_width() for bar in ax.patches] == list(model.feature_importances_[order])


def test_pruning_plot():
    model = loans()
    with pytest.raises(ValueError, match="pruning='cross_validation'"):
        plot_pruning(model)
    scores = {"train_score": np.array([0.9, 0.8, 0.6]), "cv_score": np.array([0.7, 0.75, 0.6])}
    model.pruning_table_ = SimpleNamespace(
        n_leaves=np.array([9, 6, 1]), cv_standard_error=0.01, chosen=1, scoring="accuracy", **scores
    )
    training, validated, chosen = plot_pruning(model).axes[0].lines
    assert training.get_xydata().tolist() == [[9, 0.9], [6, 0.8], [1, 0.6]]
    assert validated.get_ydata().tolist() == [0.7, 0.75, 0.6]
    assert chosen.get_xdata() == [6, 6]


def test_an_absent_library_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"needs matplotlib.*\[plot\]"):
        plot_tree(loans())


def run_dot(source):
    done = subprocess.run(["dot", "-Tsvg"], input=source.encode(), capture_output=True, check=True)
    return done.stdout


@needs_dot
def test_hostile_text_stays_text_in_dot():
    svg = run_dot(export_graphviz(hostile()))
    assert_shows_hostile_text(svg)
    assert svg.count(b'class="node"') == hostile().tree_.n_nodes


@needs_dot
def test_dot_can_be_cut_off_and_written_to_a_file(tmp_path):
    source = export_graphviz(weather(), tmp_path / "tree.dot", max_depth=1, class_names=True)
    assert (tmp_path / "tree.dot").read_text() == source
    assert "sky=sunplay(66.7%of6rows,weight6)...2leaves" in words_in(run_dot(source))


def test_dot_of_a_deep_tree():
    assert export_graphviz(chain(1499)).count(" -> ") == 2 * 1499
