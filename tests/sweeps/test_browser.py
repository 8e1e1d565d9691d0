"""The reports in a real browser, as wide as a phone and as a desktop."""

import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.sweeps.made_up import FAILED, RISING, UNTRAINED, finished, write_sweep

CHROMIUM = shutil.which("chromium")
FLAGS = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
PHONE, DESKTOP = 390, 1280
HOSTILE = 'The <b>key</b> "<img src=x>" never varies: <script>alert(1)</script>. Drop it.'
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on PATH")


def write_grid(folder):
    """Three settings of three seeds. One seed of the last never learns, and another fails."""
    results = []
    for number in range(9):
        setting, seed = divmod(number, 3)
        swept = {"algo.lr": 10.0**-setting, "network.hidden": [64] * 7, "seed": seed}
        statistics = {"win_rate": number / 9, "kills": [0.0, 0.02, 0.9][seed] / (setting + 1)}
        statistics |= {f"a_long_statistic_{n}": number * 1234.5 / 7**n for n in range(4)}
        findings = {0: [RISING], 1: [RISING, HOSTILE], 7: [UNTRAINED]}.get(number, [])
        score = -500 if number == 7 else -90.5 + number**2 / 3
        results.append((swept, finished(-500, -500, score, findings=findings, **statistics)))
    results.append((swept | {"seed": 3}, FAILED))
    return write_sweep(folder, results)


def write_search(folder):
    """Only `algo.lr` matters, and the best trial is not reliable."""
    rng, results = np.random.default_rng(0), []
    for number in range(16):
        swept = {"algo.lr": float(f"{10 ** (-number / 4):.3g}"), "algo.epochs": number * 7 % 5}
        score = -150 - 20 * number + rng.normal(0, 10) if number else -78
        results.append((swept, finished(score, findings=[RISING] * (number > 12))))
    reruns = [finished(-500, -500, score) for score in (-105, -500, -82, -85, -79)]
    ranges = {"algo.lr": "tag(log,interval(1e-4,1))", "algo.epochs": "range(5)"}
    return write_sweep(folder, results, ranges, reruns)


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)
        context = browser.new_context(offline=True, is_mobile=True, has_touch=True)
        pages = {"grid": context.new_page(), "search": context.new_page()}
        pages["grid"].goto(write_grid(tmp_path_factory.mktemp("grid")).as_uri())
        pages["search"].goto(write_search(tmp_path_factory.mktemp("search")).as_uri())
        yield pages


@pytest.fixture(scope="module", params=[PHONE, DESKTOP])
def width(request, pages):
    for page in pages.values():
        page.set_viewport_size({"width": request.param, "height": 700})
    return request.param


@pytest.fixture
def grid(pages, width):
    return pages["grid"]


@pytest.fixture
def search(pages, width):
    return pages["search"]


def columns_of(table):
    rows = table.evaluate("t => [...t.rows].map(row => [...row.cells].map(c => c.innerText))")
    return {name: cells for name, *cells in zip(*rows, strict=True)}


@pytest.mark.parametrize("kind", ["grid", "search"])
def test_chart_text_is_at_least_11_pixels_and_the_page_fits(pages, width, kind):
    page = pages[kind]
    sizes = page.locator("svg text").evaluate_all(
        "all => all.map(t => parseFloat(getComputedStyle(t).fontSize) * t.getScreenCTM().d)"
    )
    assert sizes and min(sizes) >= 11
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    edges = page.locator(".plot text, .scores td").evaluate_all(
        "all => all.flatMap(t => [t.getBoundingClientRect().left, t.getBoundingClientRect().right])"
    )
    assert min(edges) >= 0 and max(edges) <= width


def test_a_table_says_when_it_hides_columns_and_keeps_its_first(grid, width):
    scores, behaviour = grid.locator(".scroll").all()[:2]
    expect(behaviour.get_by_text("Scroll sideways")).to_be_visible(visible=width == PHONE)
    expect(scores.get_by_text("Scroll sideways")).to_be_hidden()

    first, last = behaviour.locator("td").first, behaviour.locator("td").last
    before = first.bounding_box()["x"]
    moved = behaviour.evaluate("box => { box.scrollLeft = 9999; return box.scrollLeft }")
    assert (moved > 0) == (width == PHONE)
    box = first.bounding_box()
    assert box["x"] == before
    assert box["x"] + box["width"] <= last.bounding_box()["x"]
    behaviour.evaluate("box => { box.scrollLeft = 0 }")


def test_a_column_has_even_decimals_and_a_count_has_no_negative_bound(grid):
    columns = columns_of(grid.locator(".behaviour").first)
    assert columns["kills"][0].split("\n") == ["0.307", "0.000 to 1.583"]
    scores = columns_of(grid.locator(".scores"))
    _, *numbers = [*columns.values(), scores["mean"] + scores["95% interval"]]
    for cells in numbers:
        decimals = re.findall(r"\d[\d,]*\.?(\d*)", " ".join(cells))
        assert len(set(map(len, decimals))) == 1, cells


def test_each_chart_of_several_settings_has_its_legend(grid):
    counts = grid.locator("figure").evaluate_all(
        "all => all.flatMap(f => ['.key', '.series'].map(s => f.querySelectorAll(s).length))"
    )
    assert set(counts) == {3}


def test_a_seed_that_never_learned_is_named_and_its_mean_is_not_promised(grid, search):
    expect(grid.get_by_text("One seed of three never learned: seed 1")).to_be_visible()
    verdict = search.locator(".verdict").first
    expect(verdict).to_be_in_viewport()
    expect(verdict).to_contain_text("One seed of five never learned: seed 2 ended at -500.0")
    assert "Expect" not in verdict.inner_text()
    assert columns_of(search.locator(".scores"))["95% interval"] == ["seeds split"]


def test_a_search_says_which_key_mattered_and_credits_tpe_with_nothing_unrecorded(search):
    lr, epochs = search.locator("#what-matters p").all_inner_texts()
    assert lr.startswith("algo.lr mattered. Trials did best at 0.1 to 1.0 ")
    assert epochs == "The 16 trials cannot tell whether algo.epochs also matters."
    assert "TPE" not in search.locator("body").inner_text()


def test_findings_are_counted_by_setting_and_open_to_each_sentence_as_text(grid, search):
    rising, hostile, untrained = grid.locator(".finding").all()
    assert re.fullmatch(
        r"The score is still rising\s+algo.lr=1.0 \S+: 2 of 3 seeds\s*", rising.inner_text()
    )
    assert "1 of 4 seeds" in untrained.inner_text()
    hostile.locator("summary").dispatch_event("click")
    assert f"job-1 {HOSTILE}" in hostile.inner_text()
    hostile.locator("summary").dispatch_event("click")
    assert not grid.locator("script, img").count()
    assert "the others: 3 of 15 trials" in search.locator(".finding").inner_text()
