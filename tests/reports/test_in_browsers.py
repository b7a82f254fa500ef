"""What a reader sees, on a laptop and on a phone."""

import pytest
from selenium.webdriver import Keys

import optreward
from optreward.core.sketches import Sketch
from tests.ecology.worlds import SMALL_RUN
from tests.planted import Corridor
from tests.support import SMALL, wait_for

pytestmark = pytest.mark.infrastructure

AGENTS = {"acrobot": "orange", "cart-pole": "orange", "mountain-car": "blue", "pendulum": "orange"}
"""The colour of the agent in each simulator. In a gridworld it is blue."""
LAPTOP = 1366, 768 - 120  # A browser's own bars take the rest.
PHONE = 390, 700

FEWEST_PIXELS = """
const [red, green, blue] = arguments[0].match(/\\w\\w/g).map((digits) => parseInt(digits, 16));
let fewest = Infinity;
for (let frame = 0; frame < film.frames; frame++) {
  draw(frame);
  for (const canvas of document.querySelectorAll("canvas")) {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    let pixels = 0;
    for (let at = 0; at < data.length; at += 4) {
      pixels += data[at] === red && data[at + 1] === green && data[at + 2] === blue;
    }
    fewest = Math.min(fewest, pixels);
  }
}
return fewest;"""


def shown_in(browser, path, size):
    """Opens a page in a frame of this size, as a window cannot be made as narrow as a phone."""
    width, height = size
    holder = path.with_name("holder.html")
    holder.write_text(f'<iframe src="{path.name}" width="{width}" height="{height}"></iframe>')
    browser.get(holder.as_uri())
    browser.switch_to.frame(0)
    assert browser.execute_script("return [innerWidth, innerHeight]") == [width, height]


def in_page(browser, script, *arguments):
    """Firefox's driver does not itself see the constants of a page's scripts."""
    run = "return window.eval(`(function () { ${arguments[0]} })`)(...arguments[1])"
    return browser.execute_script(run, script, arguments)


def colour_of(name):
    sketch = Sketch()
    sketch.disc(0, 0, 1, name)
    return sketch.shapes[0].colour


@pytest.mark.parametrize("preset", optreward.show().index.drop("ecology"))
def test_the_agent_is_drawn_in_every_frame(chromium, preset):
    settings = {"lifetime.steps": 4000}
    if preset in ("acrobot", "cart-pole", "mountain-car"):
        settings["learner.name"] = "tile-q"
    run = optreward.evaluate(preset, lifetimes=1, settings=settings)
    chromium.get(optreward.replay(run, steps=150).as_uri())
    assert in_page(chromium, FEWEST_PIXELS, colour_of(AGENTS.get(preset, "blue"))) > 10


def test_an_agent_that_has_just_eaten_is_drawn_on_the_food(browser):
    reward = [[-0.05, -0.01, 1, 0.5]]
    run = optreward.evaluate("hungry-thirsty", reward, lifetimes=2, settings={"domain.size": 4})
    browser.get(optreward.replay(run, steps=100).as_uri())
    assert in_page(browser, FEWEST_PIXELS, colour_of("blue")) > 10
    apart = in_page(
        browser,
        """return film.panels[1].frames.filter((frame) => frame.happened.includes("eating"))
          .map((frame) => frame.shapes.map((number) => film.shapes[number]))
          .map((all) => [all.find((s) => s[0] === "disc"), all.find((s) => s[5] === "food")])
          .map(([agent, food]) => Math.hypot(...agent[1][0].map((x, i) => x - food[1][0][i])))""",
    )
    assert len(apart) > 5 and max(apart) < 18  # half a cell


def test_the_controls_of_replays_are_on_a_laptops_screen(browser):
    runs = [
        optreward.evolve(settings={"evolution.steps": 30, "evolution.replicates": 1}),
        optreward.evaluate("craft", lifetimes=1, settings={"lifetime.steps": 200}),
    ]
    for run in runs:
        shown_in(browser, optreward.replay(run), LAPTOP)
        bottoms = browser.execute_script(
            """return [...document.querySelectorAll("#play, #scrub, #speed, #step, canvas")]
              .map((element) => element.getBoundingClientRect().bottom)"""
        )
        assert len(bottoms) >= 5 and min(bottoms) > 0 and max(bottoms) <= LAPTOP[1]


def test_a_world_that_died_out_plays_to_its_end(browser):
    run = optreward.evolve(settings=SMALL_RUN | {"domain.agent_upkeep": 2})
    steps = run.replicates["steps"][0]
    assert run.replicates["extinct"].all()
    browser.get(optreward.replay(run).as_uri())
    play, status = (browser.find_element("id", name) for name in ("play", "status"))
    wait_for(play.is_enabled)
    assert "Agents: 0." not in status.text
    play.send_keys(Keys.ENTER)
    wait_for(lambda: status.text.startswith(f"Step {steps:,}") and play.text == "Play")
    assert "Agents: 0." in status.text


def test_no_table_is_clipped_on_a_phone_without_a_sign(browser):
    rewards = {f"a rather long name, number {n}": {"goal": 1, "forward": n / 7} for n in range(4)}
    evolved = optreward.evolve(settings=SMALL_RUN)
    paper = {"lifetime.steps": 60, "search.lifetimes": 1, "search.confirm": 4}
    runs = [
        optreward.search("hungry-thirsty", settings=SMALL),
        optreward.evaluate(Corridor, rewards, lifetimes=4),
        optreward.sweep(Corridor, {"lifetime.steps": [50, 60]}, command="evaluate"),
        evolved,
        optreward.analyse(evolved),
        optreward.contest(rewards=[{"birth": 1}, {"meal": 1}], settings=SMALL_RUN),
        optreward.reproduce("singh-2009", parts="boxes-constant", settings=paper),
    ]
    clipped = 0
    for run in runs:
        shown_in(browser, run.folder / "report.html", PHONE)
        tables = browser.execute_script(
            """for (const details of document.querySelectorAll("details")) details.open = true;
            return [...document.querySelectorAll("table")].map((table) => {
              const sign = getComputedStyle(table.parentElement, "::before");
              const isClipped = table.getBoundingClientRect().right > innerWidth
                || table.parentElement.scrollWidth > table.parentElement.clientWidth + 1;
              return [isClipped, sign.content.includes("sideways") && parseFloat(sign.width) > 150];
            })"""
        )
        assert tables and all(has_sign == is_clipped for is_clipped, has_sign in tables)
        clipped += sum(is_clipped for is_clipped, _ in tables)
        page = "document.documentElement"
        assert browser.execute_script(f"return {page}.scrollWidth - {page}.clientWidth") == 0
    assert clipped


def test_a_formula_is_set_as_mathematics(browser):
    formula = "meal / (1 + novelty) - 0.01 * q ** 2"
    run = optreward.evaluate("hungry-thirsty", formula, lifetimes=2, settings=SMALL)
    browser.get((run.folder / "report.html").as_uri())
    above, below, base, power = browser.execute_script(
        """return ["mfrac", "msup"].flatMap((name) => [...document.querySelector(name).children])
          .map((part) => part.getBoundingClientRect().toJSON())"""
    )
    assert above["height"] > 0 and above["bottom"] <= below["top"]
    assert base["right"] <= power["left"] + 1 and power["bottom"] < base["bottom"]
