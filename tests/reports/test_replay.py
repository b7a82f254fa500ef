"""The replay page, in headless Chromium."""

import re
import zlib

import numpy as np
import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select

import optreward
from optreward import InputError
from optreward.ecology.layout import AGENT, CALLER, CARNIVORE
from tests.cli.in_process import command
from tests.planted import REWARDS, Corridor
from tests.support import wait_for

WORLD = {"learner.name": "reinforce", "evolution.replicates": 1, "evolution.lineage": False}
WORLD |= {"domain.founder_weights": [0.3, 0.3, 0.3, 0.3, 0, 1, 0]}  # A reward that lasts.


@pytest.fixture
def browser(chromium):
    return chromium


@pytest.fixture(scope="module")
def filmed(tmp_path_factory):
    settings = {**WORLD, "evolution.steps": 5000, "evolution.frames": 5001}
    return optreward.evolve(settings=settings, out=tmp_path_factory.mktemp("filmed"))


def visit(browser, path):
    browser.get(path.as_uri())
    browser.execute_script("return ready")
    return {name: browser.find_element("id", name) for name in ("play", "scrub", "speed", "status")}


def checksums(browser):
    """Adler-32 of each frame, as the page unpacks it."""
    return browser.execute_script(
        """return Array.from({length: film.frames}, (_, index) => {
          let a = 1, b = 0;
          for (const flags of frameAt(index)) b += a += flags;
          return (b % 65521) * 65536 + (a % 65521);
        })"""
    )


def step_of(page):
    return int(re.match(r"Step ([\d,]+)", page["status"].text)[1].replace(",", ""))


@pytest.mark.infrastructure
def test_5000_steps_fit_in_5_mb_and_every_frame_is_exact(browser, filmed):
    path, (steps, frames) = optreward.replay(filmed), filmed.frames("ERL", 0)
    assert steps[-1] == 5000
    assert path.stat().st_size < 5e6
    visit(browser, path)
    assert checksums(browser) == [zlib.adler32(frame.tobytes()) for frame in frames]
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert browser.get_log("browser") == []


@pytest.mark.infrastructure
def test_frames_that_were_not_kept_are_simulated_again(browser):
    world = {**WORLD, "domain.width": 60, "domain.height": 35, "domain.alarm_calls": True}
    world |= {"evolution.steps": 400, "domain.founder_weights": {"energy_norm": 1}}
    _, frames = optreward.evolve(settings={**world, "evolution.frames": 401}).frames("ERL", 0)
    assert (frames[30:331:3] & CALLER).any()
    visit(browser, optreward.replay(optreward.evolve(settings=world), start=30, steps=300, every=3))
    assert checksums(browser) == [zlib.adler32(frame.tobytes()) for frame in frames[30:331:3]]
    assert "calling agent" in browser.find_element("id", "legend").text


@pytest.mark.infrastructure
def test_the_controls_move_the_picture_and_the_cursor(browser, filmed):
    page, (_, frames) = visit(browser, optreward.replay(filmed)), filmed.frames("ERL", 0)
    cursor = browser.find_element("id", "cursor")
    start = cursor.rect["x"]
    page["play"].click()
    wait_for(lambda: step_of(page) > 3)
    page["play"].click()
    paused = step_of(page)
    browser.execute_async_script("setTimeout(arguments[0], 300)")
    ActionChains(browser).send_keys(Keys.RIGHT, Keys.RIGHT, Keys.LEFT).perform()
    assert step_of(page) == paused + 1

    page["scrub"].click()  # In its middle.
    step = step_of(page)
    assert abs(step - 2500) < 100
    agents, carnivores = (np.count_nonzero(frames[step] & flag) for flag in (AGENT, CARNIVORE))
    assert page["status"].text.endswith(f"Agents: {agents}. Carnivores: {carnivores}.")
    middles = """return arguments[0].map(([y, x]) =>
      [...context.getImageData((x + .5) * film.zoom, (y + .5) * film.zoom, 1, 1).data])"""
    places = np.argwhere(frames[step] & CARNIVORE).tolist()
    assert browser.execute_script(middles, places) == [[0xE0, 0x3C, 0, 255]] * carnivores
    halfway = cursor.rect["x"] - start

    Select(page["speed"]).select_by_visible_text("1000")
    page["play"].click()
    wait_for(lambda: step_of(page) == 5000 and page["play"].text == "Play", seconds=60)
    assert halfway / (cursor.rect["x"] - start) == pytest.approx(step / 5000, abs=0.01)


@pytest.mark.infrastructure
def test_keys_work_after_choosing_a_speed_a_held_slider_holds_and_a_step_can_be_typed(
    browser, filmed
):
    page = visit(browser, optreward.replay(filmed))
    page["speed"].send_keys("3")
    ActionChains(browser).send_keys(Keys.RIGHT, Keys.RIGHT).perform()
    assert step_of(page) == 2
    ActionChains(browser).send_keys(Keys.SPACE).click_and_hold(page["scrub"]).perform()
    held = step_of(page)
    browser.execute_async_script("setTimeout(arguments[0], 400)")
    assert (step_of(page), page["play"].text) == (held, "Pause")
    ActionChains(browser).release().perform()
    wait_for(lambda: step_of(page) > held)
    browser.find_element("id", "step").send_keys(Keys.CONTROL, "a", Keys.NULL, "4321", Keys.ENTER)
    assert (step_of(page), page["play"].text) == (4321, "Play")


@pytest.mark.infrastructure
def test_a_lifetime_is_played_early_beside_late_or_beside_another_reward(browser):
    run = optreward.evaluate(Corridor, REWARDS, lifetimes=3)
    lives = {name: optreward.history(run, name, lifetime=2) for name in REWARDS}
    for names, stretches in [
        (["guided"], [lives["guided"][:50], lives["guided"][-50:]]),
        (["farmer", "hasty"], [lives["farmer"][-50:], lives["hasty"][-50:]]),
    ]:
        page = visit(browser, optreward.replay(run, candidates=names, lifetime=2, steps=50))
        last = str(stretches[-1].index[-1])  # The box takes a step of the life, and not a frame.
        browser.find_element("id", "step").send_keys(Keys.CONTROL, "a", Keys.NULL, last, Keys.ENTER)
        assert page["status"].text == "Frame 50 of 50."
        for tally, steps in zip(
            browser.find_elements("class name", "tally"), stretches, strict=True
        ):
            shown = re.search(r"So far: reward (.*), fitness (.*)\.", tally.text).groups()
            assert list(map(float, shown)) == pytest.approx(
                list(steps[["reward", "fitness"]].sum()), abs=1e-3
            )
        assert browser.get_log("browser") == []


@pytest.mark.infrastructure
def test_a_simulator_draws_itself_in_a_replay(browser):
    settings = {"learner.name": "tile-q", "lifetime.steps": 900}
    run = optreward.evaluate("mountain-car", lifetimes=2, settings=settings)
    visit(browser, optreward.replay(run, steps=40))
    cars = browser.execute_script(
        "return film.panels[0].frames.map((f) => film.shapes[f.shapes.at(-1)][1][0][0])"
    )
    lifetime = int(re.search(r"lifetime (\d)", browser.find_element("tag name", "h1").text)[1])
    places = optreward.history(run, lifetime=lifetime)["state_position"][1:41]  # where steps led
    assert np.allclose(cars, (places + 1.2) * 200, atol=0.06)
    with pytest.raises(InputError, match="They are 0 to 0"):
        optreward.replay(run, candidates="baseline")


@pytest.mark.infrastructure
def test_a_report_fits_a_laptop_and_its_charts_can_be_read_on_a_phone(browser):
    rewards = {f"a rather long name, number {n}": {"goal": 1, "forward": n / 7} for n in range(8)}
    browser.get(
        (optreward.evaluate(Corridor, rewards, lifetimes=4).folder / "report.html").as_uri()
    )
    overflow = """return Math.max(...[...document.querySelectorAll(arguments[0])]
      .map((e) => e.scrollWidth - e.clientWidth))"""
    assert browser.execute_script(overflow, "html, .scroll") == 0
    phone = {"width": 375, "height": 700, "deviceScaleFactor": 1, "mobile": True}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    try:
        assert browser.execute_script(overflow, "html") == 0
        sizes = browser.execute_script(
            """return [...document.querySelectorAll('svg text')]
              .filter((e) => e.getClientRects().length)
              .map((e) => parseFloat(getComputedStyle(e).fontSize)
                * Math.hypot(e.getScreenCTM().a, e.getScreenCTM().b))"""
        )
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    assert len(sizes) > 50 and min(sizes) >= 10


def test_a_replay_replaces_no_file_of_the_users(filmed, tmp_path):
    (tmp_path / "mine.html").write_text("mine")
    done = command("replay", filmed.folder, "--out", "mine.html")
    assert (done.returncode, (tmp_path / "mine.html").read_text()) == (2, "mine")
    for bad, words in [({"start": 5001}, "ended at step 5,000"), ({"every": 0}, "1 or more")]:
        with pytest.raises(InputError, match=words):
            optreward.replay(filmed, **bad)
