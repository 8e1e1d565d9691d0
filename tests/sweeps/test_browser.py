"""The reports in a real browser, as wide as a phone."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from rlcore.sweeps.folder import Job, Manifest, SweepFolder
from rlcore.sweeps.report import write_report

CHROMIUM = shutil.which("chromium")
FLAGS = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
WIDTH = 390
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)


@pytest.fixture(scope="module", params=["grid", "search"])
def page(request, browser, tmp_path_factory):
    folder, jobs = SweepFolder(tmp_path_factory.mktemp(request.param)), []
    for number in range(6):
        swept = {"algo.lr": 10.0 ** -(number % 3), "network.hidden": [64] * 7, "seed": number // 3}
        if request.param == "search":
            del swept["seed"]
        config = {"algo": {"name": "ppo"}, "env": {"name": "lane"}, "seed": 0, "threads": 1}
        jobs.append(Job(f"job-{number}", swept, config))
        final = {"return_mean": number**2, "win_rate": number / 9}
        final |= {f"a_long_statistic_{n}": number * 1234.5 for n in range(4)}
        curve = [{"steps": steps, **final} for steps in (1e6, 5e6)]
        summary = {"status": "finished", "steps": 5e6, "eval": final, "curve": curve}
        folder.run(jobs[-1]).write_summary(summary)
    search = {"algo.lr": "tag(log,interval(0.01,1))", "network.hidden": "[64],[8]"}
    folder.write(Manifest(["train"], jobs, search if request.param == "search" else None))
    write_report(folder, quiet=True)
    size = {"width": WIDTH, "height": 700}
    page = browser.new_page(offline=True, viewport=size, is_mobile=True, has_touch=True)
    page.goto((folder.path / "report.html").as_uri())
    return page


def test_chart_text_is_at_least_11_pixels_and_the_page_fits(page):
    sizes = page.locator("svg text").evaluate_all(
        "all => all.map(t => parseFloat(getComputedStyle(t).fontSize) * t.getScreenCTM().d)"
    )
    assert sizes and min(sizes) >= 11
    assert page.evaluate("document.documentElement.scrollWidth") <= WIDTH
    edges = page.locator(".plot text").evaluate_all(
        "all => all.flatMap(t => [t.getBoundingClientRect().left, t.getBoundingClientRect().right])"
    )
    assert min(edges) >= 0 and max(edges) <= WIDTH


def test_a_swiped_table_keeps_its_first_column(page):
    table = page.locator(".scroll").first
    setting, last = table.locator("td").first, table.locator("tr").nth(1).locator("td").last
    before = setting.bounding_box()["x"]
    assert table.evaluate("box => { box.scrollLeft = 9999; return box.scrollLeft }") > 0
    box = setting.bounding_box()
    assert box["x"] == before
    assert box["x"] + box["width"] <= last.bounding_box()["x"]


def test_each_chart_of_several_settings_has_its_legend(page):
    for figure in page.locator("figure:has(.series)").all():
        assert figure.locator(".legend .key").count() == figure.locator(".series").count() == 3
