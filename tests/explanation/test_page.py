"""The HTML page, in a real browser."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from gputree import export_html
from gputree.explanation.wording import printable
from reference.handmade import HOSTILE, chain, hostile, loans


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("Chromium is not installed")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def show(browser):
    """A function that opens HTML. Afterwards, it must have fetched nothing and broken nothing."""
    page, events = browser.new_page(offline=True), []
    for event in ("request", "console", "pageerror"):
        page.on(event, lambda what: events.append(what))

    def open_html(html):
        page.set_content(html)
        return page

    yield open_html
    page.close()
    assert events == []


def test_a_node_collapses_and_opens(show):
    page = show(export_html(loans()))
    node = page.locator("#tree summary", has_text="age <= 45")
    leaf = page.locator(".leaf", has_text="city in {Bergen, Oslo}")
    assert leaf.is_visible()
    node.click()
    assert not leaf.is_visible()
    assert page.locator(".leaf", has_text="income is missing").is_visible()
    node.click()
    assert leaf.is_visible()


def test_rules_and_pruning_curve(show):
    model = loans()
    model.pruning_table_ = SimpleNamespace(
        n_leaves=np.array([9, 6, 1]),
        train_score=np.array([0.9, 0.8, 0.6]),
        cv_score=np.array([-np.inf, 0.75, 0.6]),
        cv_standard_error=np.array([np.nan, 0.01, 0.01]),
        chosen=1,
        scoring="<b>",
    )
    page = show(export_html(model))
    cells = page.locator("#rules tr").nth(2).locator("td").all_inner_texts()
    assert cells[:4] == [
        "5",
        "30 < age <= 45\nand city in {Bergen, Oslo}",
        "yes",
        "20 rows (20.0%)",
    ]
    counts = page.locator("polyline").evaluate_all("lines => lines.map(l => l.points.length)")
    assert counts == [3, 2]
    assert page.locator("#pruning p").inner_text().startswith("<b>")


def test_hostile_text_stays_text(show):
    html = export_html(hostile(), title=HOSTILE[2])
    page = show(html)
    assert html.isascii()
    assert page.title() == HOSTILE[2]
    assert page.locator("script").count() == 0
    for section in ("#tree", "#rules"):
        shown = page.locator(section).inner_text()
        assert all(printable(text) in shown for text in HOSTILE)


def test_a_notebook_shows_the_page_in_a_frame(show):
    frame = show(export_html(hostile())._repr_html_()).frame_locator("iframe")
    assert frame.locator(".leaf").count() == hostile().tree_.n_leaves
    frame.locator("#tree summary", has_text="all rows").click()
    assert not frame.locator(".leaf").last.is_visible()


def test_a_deep_tree_keeps_its_shape(show):
    page = show(export_html(chain(1499)))
    sizes = page.locator(".tree details").evaluate_all("all => all.map(d => d.children.length)")
    assert sizes == [3] * 1499
