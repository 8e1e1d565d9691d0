"""The page in a real browser, with the network off."""

import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from rlcore.envs.lane import constants as c

CHROMIUM = shutil.which("chromium")
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
DESKTOP = {"viewport": {"width": 1280, "height": 900}}
PHONE = {"viewport": {"width": 390, "height": 700}, "is_mobile": True, "has_touch": True}
on_a_phone = pytest.mark.parametrize("visit", ["phone"], indirect=True)
on_both = pytest.mark.parametrize("visit", ["desktop", "phone"], indirect=True)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on PATH")


@pytest.fixture(scope="module")
def devices():
    """A browser tab for each, since making one costs as much as a test."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)
        yield {
            "desktop": browser.new_context(offline=True, **DESKTOP).new_page(),
            "phone": browser.new_context(offline=True, **PHONE).new_page(),
        }


@pytest.fixture
def visit(devices, request):
    """Opens a replay, and fails the test if the page meets an error or asks for another file."""
    page = devices[getattr(request, "param", "desktop")]
    viewport, errors, requests = page.viewport_size, [], []
    listeners = {
        "pageerror": lambda error: errors.append(error),
        "console": lambda message: message.type == "error" and errors.append(message.text),
        "request": lambda sent: requests.append(sent.url),
    }
    for event, listener in listeners.items():
        page.on(event, listener)

    def open_page(replay, fragment=""):
        page.goto(replay.file.as_uri() + fragment)
        return page

    yield open_page
    page.goto("about:blank")
    page.set_viewport_size(viewport)
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    assert not errors
    assert len(requests) == 1


def step_of(page):
    return int(page.input_value("#scrubber"))


def in_full_view(page, *selectors):
    """Whether each element lies within the window, with nothing over its top or its bottom."""
    return page.locator(", ".join(selectors)).evaluate_all("""all => all.map(one => {
        const { left, width, top, bottom } = one.getBoundingClientRect();
        const seen = (y) => one.contains(document.elementFromPoint(left + width / 2, y));
        return seen(top + 2) && seen(bottom - 2);
    })""") == [True] * len(selectors)


def picture(page):
    return page.evaluate("document.querySelector('#arena').toDataURL()")


def shown(page, selector):
    """The numbers in elements, in the order of the page's source. NaN for an illegal choice."""
    texts = page.locator(selector).all_text_contents()
    plain = [text.split()[0].replace("−", "-").replace("×", "nan").rstrip("%") for text in texts]
    return np.array(plain, float)


def test_it_plays_pauses_and_stops_at_the_end(visit, policy):
    page, steps = visit(policy), len(policy.episode)
    start = picture(page)
    page.click("#play")
    expect(page.locator("#position")).not_to_contain_text("step 0 ")
    page.keyboard.press("Space")
    paused = step_of(page)
    page.wait_for_timeout(300)
    assert step_of(page) == paused > 0
    assert picture(page) != start

    for key in ("End", "ArrowLeft", "ArrowLeft", "+", "Space"):
        page.keyboard.press(key)
    expect(page.locator("#position")).to_have_text(f"step {steps} of {steps}")
    expect(page.locator("#play")).to_have_text("Play")
    expect(page.locator("#speed")).to_have_text("2×")
    expect(page.locator("#result")).to_contain_text("normal wins")


def test_keys_the_scrubber_the_timeline_and_the_address_all_seek(visit, policy):
    page, steps = visit(policy, "#40"), len(policy.episode)
    for key, step in [("ArrowRight", 41), ("Shift+ArrowLeft", 31), ("Home", 0), ("ArrowLeft", 0)]:
        page.keyboard.press(key)
        assert step_of(page) == step
    page.locator("#scrubber").fill("77")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#position")).to_contain_text("step 78 ")
    expect(page).to_have_url(policy.file.as_uri() + "#78")

    track = page.locator(".row.value .track").bounding_box()
    page.mouse.move(track["x"] + 10, track["y"] + 20)
    page.mouse.down()
    page.mouse.move(track["x"] + track["width"] / 2, track["y"] + 20)
    assert step_of(page) == pytest.approx(steps / 2, abs=3)
    page.mouse.up()

    page.click("#timeline .event.win")
    assert step_of(page) == steps - 1


@pytest.mark.parametrize("kind", ["policy", "dqn"])
def test_it_shows_the_agents_own_figures_and_marks_illegal_choices(visit, request, kind):
    replay, step = request.getfixturevalue(kind), 60
    page, agent, rollout = visit(replay, f"#{step}"), replay.episode.agent, replay.episode.rollout
    obs, mask = rollout.obs[step], rollout.mask[step]
    if kind == "dqn":
        expected, rounding = agent.q_values(obs[0], mask[0]), 6e-4
    else:
        expected, rounding = 100 * agent.action_probabilities(obs, mask)[0], 0.51
    assert not mask.all()
    assert shown(page, ".choice .score") == pytest.approx(
        np.where(mask[0], expected, np.nan), abs=rounding, nan_ok=True
    )
    value = shown(page, ".row.value .readout .critic")
    assert value == pytest.approx(agent.values(obs, mask), abs=6e-3)
    parts = agent.value_terms(obs[0], mask[0]) if agent.reward_terms else {}
    assert page.locator(".row.part .label").all_text_contents() == [f"from {x}" for x in parts]
    assert shown(page, ".row.part .readout .critic") == pytest.approx([*parts.values()], abs=6e-3)

    choices = page.locator(".choice")
    classes = choices.evaluate_all("all => all.map(choice => choice.className)")
    assert ["illegal" not in names for names in classes] == mask[0].tolist()
    chosen = np.flatnonzero(["chosen" in names for names in classes])
    assert (chosen - c.MASK_STARTS).tolist() == rollout.action[step, 0].tolist()
    corners = choices.evaluate_all("all => all.map(one => `${one.offsetLeft} ${one.offsetTop}`)")
    assert len(set(corners)) == c.MASK_WIDTH
    expect(page.locator("#decision .hint")).to_have_count(int(kind == "dqn"))
    expect(page.locator("header")).to_contain_text("sampled actions")
    forward = page.locator(".choice[title=forward] .name")
    expect(forward).to_have_text("→" if kind == "dqn" else "←")


def test_it_jumps_to_each_key_moment_and_shows_its_what_if_values(visit, policy):
    page = visit(policy)
    for key, kind in {"b": "best", "w": "worst", "u": "ultimate"}.items():
        moments = [moment for moment in policy.data["moments"] if moment["kind"] == kind]
        page.click(f"#moments button.{kind} >> nth=0")
        for moment in [*moments, moments[0]]:
            assert step_of(page) == moment["step"]
            exact = [choice["q"] for choice in moment["whatIf"]["choices"]]
            assert shown(page, "#what-if td:nth-child(2)") == pytest.approx(exact, abs=6e-3)
            assert page.text_content("#verdict") == moment["verdict"]
            page.keyboard.press(key)
    page.keyboard.press("End")
    expect(page.locator("#what-if table")).to_have_count(0)


def test_a_runs_name_stays_text(visit, policy):
    expect(visit(policy).locator("h1 span")).to_have_text(policy.run.name)


def test_an_opponents_name_stays_text_and_a_phone_needs_no_sideways_scrolling(visit, policy, dqn):
    page = visit(dqn)
    expect(page.locator(".team.red .name")).to_have_text(policy.run.name)
    page.set_viewport_size({"width": 390, "height": 800})
    page.keyboard.press("b")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_u_goes_to_the_next_ultimate_after_any_step(visit, policy):
    casts = [moment["step"] for moment in policy.data["moments"] if moment["kind"] == "ultimate"]
    page = visit(policy, f"#{casts[0] + 1}")
    page.keyboard.press("u")
    assert step_of(page) == casts[1]
    expect(page.locator("#decision h2")).to_contain_text(f"Policy at step {casts[1]}")
    expect(page.locator("#what-if td").first).to_have_text("wait")
    expect(page.locator("#what-if")).to_contain_text("Q is the mean discounted return")


def test_the_timeline_keeps_its_place_beside_a_what_if_table_of_nine_rows(visit, policy):
    page = visit(policy)
    before = page.locator("#timeline").bounding_box()
    page.evaluate("""() => {
        const { whatIf } = match.moments[0];
        whatIf.choices = Array(9).fill(whatIf.choices[0]);
        seek(whatIf.step);
    }""")
    expect(page.locator("#what-if tr")).to_have_count(10)
    assert page.locator("#timeline").bounding_box() == before


@on_both
def test_w_names_the_cause_of_a_surprise_and_nothing_is_called_advantage(visit, policy):
    page = visit(policy)
    worst = next(moment for moment in policy.data["moments"] if moment["kind"] == "worst")
    page.keyboard.press("w")
    size = -policy.data["surprise"][worst["step"]]
    assert page.text_content("#cause").startswith(
        f"{worst['cause']['name']}. The next moments went {size:.2f} worse than expected."
    )
    expect(page.locator("#moments .worst.current")).to_contain_text(worst["cause"]["name"])
    assert "advantage" not in page.inner_text("body").lower()
    assert in_full_view(page, "#arena", "#verdict", "#cause")


@on_both
def test_a_tiny_gain_gets_a_tiny_bar_and_the_choice_taken_gets_none(visit, policy):
    page = visit(policy)
    page.evaluate("""() => {
        const { whatIf } = match.moments.at(-1);
        const choice = (standing, gain, margin) => ({
            ...whatIf.choices[0], standing, gain, taken: standing === "taken",
            gain_interval: [gain - margin, gain + margin],
        });
        whatIf.negligible = 0.05;
        whatIf.choices = [
            choice("taken", 0, 0), choice("same", 0.003, 0.001), choice("unclear", 0.003, 0.05),
        ];
        pick(whatIf.step);
    }""")
    assert page.locator("#what-if td:last-child").all_text_contents() == ["taken", "same", ""]
    scale, bar = (page.locator(part).bounding_box() for part in (".interval", ".interval i"))
    assert 0 < bar["width"] < scale["width"] / 10


def test_the_arena_and_the_decision_are_in_view_together_at_every_width(visit, policy):
    page = visit(policy, "#40")
    for width, height in [(1280, 720), (1000, 700), (720, 700), (719, 800), (390, 700)]:
        page.set_viewport_size({"width": width, "height": height})
        assert in_full_view(page, "#arena", "#controls", "#decision"), width
        assert page.evaluate("document.documentElement.scrollWidth") == width


def swipe(page, selector, *path):
    """A finger's drag from an element's middle, through offsets (right, down) from there."""
    box = page.locator(selector).evaluate("""one => {
        one.scrollIntoView({ block: "center" });
        window.scrolledFrom = scrollY;
        return one.getBoundingClientRect();
    }""")
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    touch = page.context.new_cdp_session(page)
    for index, (right, down) in enumerate([(0, 0), *path]):
        points = [{"x": x + right, "y": y + down}]
        kind = "touchMove" if index else "touchStart"
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def upwards(slip):
    """A swipe that first slips sideways."""
    return [(slip, 0), (slip, -30), (slip, -90)]


@on_a_phone
@pytest.mark.parametrize("start", [".row.value .track", "#slider"])
def test_a_vertical_swipe_keeps_the_step_though_it_first_slips_sideways(visit, policy, start):
    page = visit(policy, "#40")
    for slip in (9, -14):
        swipe(page, start, *upwards(slip))
        assert page.evaluate("scrollY - scrolledFrom") > 30
        assert step_of(page) == 40
    swipe(page, start, *upwards(25))  # so far that the browser takes it for a sideways drag
    assert step_of(page) == 40

    page.keyboard.press("Space")
    swipe(page, start, *upwards(25))
    assert page.text_content("#play") == "Pause"


@on_a_phone
def test_a_tap_or_a_sideways_drag_seeks(visit, policy):
    page, steps = visit(policy), len(policy.episode)
    quarter = page.locator("#surface").bounding_box()["width"] / 4
    for start in (".row.value .track", "#slider"):
        swipe(page, start)
        assert step_of(page) == pytest.approx(steps / 2, rel=0.05)
        swipe(page, start, (quarter / 2, 2), (quarter, 5))
        assert step_of(page) == pytest.approx(steps * 3 / 4, rel=0.05)


@pytest.mark.parametrize(
    ("visit", "marker_size", "button_size"),
    [("desktop", 18, 18), ("phone", 28, 44)],
    indirect=["visit"],
)
def test_each_marker_and_button_is_large_and_uncovered(visit, policy, marker_size, button_size):
    page = visit(policy)
    buttons = page.locator("button").evaluate_all("""all => all.map(one => {
        one.scrollIntoView({ block: "center" });
        const { left, right, top, bottom, width, height } = one.getBoundingClientRect();
        const hit = (x, y) => one.contains(document.elementFromPoint(x, y));
        const free = [left + 3, right - 3].every(x => hit(x, top + 3) && hit(x, bottom - 3));
        return { name: one.title, kind: one.className, size: Math.min(width, height), free };
    })""")
    assert [button["name"] for button in buttons if not button["free"]] == []
    for button in buttons:
        assert button["size"] >= (marker_size if button["kind"] == "marker" else button_size) - 0.01
    surprises = [moment for moment in policy.data["moments"] if moment["cause"]]
    assert page.locator(".marker").count() == len(policy.data["events"]) + len(surprises)
    assert page.locator('.marker[style*="--level: 1"]').count()  # some would have overlapped


@on_a_phone
def test_a_tap_on_a_surprise_brings_its_verdict_under_the_arena(visit, policy):
    page = visit(policy)
    page.tap(".marker:has(.worst) >> nth=0")
    worst = next(moment for moment in policy.data["moments"] if moment["kind"] == "worst")
    assert step_of(page) == worst["step"]
    assert in_full_view(page, "#arena", "#answer")


@on_a_phone
def test_every_event_can_be_tapped(visit, policy):
    page, steps = visit(policy), sorted(event["step"] for event in policy.data["events"])
    for button, step in zip(page.locator("#events button").all(), steps, strict=True):
        button.tap()
        assert step_of(page) == step
    expect(page.locator("#events button").last).to_have_text(re.compile(r"★\d:\d\dnormalwins"))
    expect(page.locator("#arena")).to_be_in_viewport()


@on_a_phone
def test_no_text_is_smaller_than_11_pixels(visit, policy):
    page = visit(policy, f"#{policy.data['moments'][0]['step']}")
    sizes = page.locator("main *").evaluate_all(
        "all => all.map(one => parseFloat(getComputedStyle(one).fontSize))"
    )
    assert min(sizes) >= 11
    assert page.evaluate("innerWidth") == 390
