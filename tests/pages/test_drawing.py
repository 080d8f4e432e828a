from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from foveate.report import Report
from foveate.settings.load import make_settings
from foveate.sinks.publisher import Publisher
from tests.pages.test_live import SIZES, previewed, watching

CONFIG = "# The site.\ncameras:\n  gate: rtsp://admin:hunter2@gate.example/main   # by the road\n"
TRIANGLE, SKY, DOOR = (
    [(0.25, 0.25), (0.75, 0.25), (0.5, 0.9)],
    [(0.1, 0.1), (0.9, 0.1), (0.5, 0.2)],
    [(0.5, 0.1), (0.5, 0.8)],
)


@pytest.fixture
def enlarged(tmp_path, visit):
    """Gives the page of a run of these sources, with its camera enlarged."""
    made = []

    def start(sources, width=1280):
        made.append(publisher := Publisher(make_settings(sources, serve="0", out=tmp_path / "run"), live=True))
        publisher._run.config = sources if isinstance(sources, Path) else None
        page = watching(visit(publisher.notices[0].split()[-1], faults=True, width=width), publisher)
        publisher.write(previewed())
        expect(page.locator(".screen p")).to_be_hidden()
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        page.get_by_role("button", name="Enlarge").click()
        return page, publisher

    yield start
    made[0].close()


def draw(page, tool, points):
    """Clicks where the picture was before the first click."""
    page.get_by_role("button", name=tool).click()
    box = page.locator("dialog canvas").bounding_box()
    for x, y in points:
        page.mouse.click(box["x"] + box["width"] / 2 + (x - 0.5) * box["height"] * 16 / 9, box["y"] + y * box["height"])
        assert page.locator("dialog canvas").bounding_box() == box


def save(page, name=None):
    if name:
        page.get_by_placeholder("Name").fill(name)
    with page.expect_response("**/api/drawing"):
        page.get_by_role("button", name="Save").click()


@SIZES
def test_a_mask_a_zone_and_a_line_get_into_the_config_each_as_it_was_drawn(enlarged, tmp_path, width):
    (config := tmp_path / "site.yaml").write_text(CONFIG)
    page, publisher = enlarged(config, width)
    draw(page, "Draw a mask", SKY)
    draw(page, "Draw a zone", TRIANGLE)
    save(page, "a/b")
    expect(page.locator("dialog .banner")).to_contain_text("the name can't have '/' there")
    assert config.read_text() == CONFIG
    save(page, "no")
    draw(page, "Ignore an object", [(0.25, 0.5)])
    save(page)
    draw(page, "Draw a line", DOOR)
    page.get_by_label("Word for left").fill("in")
    save(page, "door")
    draw(page, "Draw a mask", [])
    save(page)
    expect(page.locator("dialog .banner")).to_contain_text("Saved in site.yaml")
    gate = (settings := make_settings(config)).cameras["gate"]
    for saved, drawn in (gate.mask[0], SKY), (gate.zones["no"], TRIANGLE), (gate.lines["door"], DOOR):
        assert np.array(saved) == pytest.approx(np.array(drawn), abs=0.01)
    assert (gate.ignore, gate.directions) == ([[(0.156, 0.278), (0.313, 0.833)]], {"door": {"left": "in"}})
    assert "# The site." in config.read_text() and "hunter2@gate.example/main   # by the road" in config.read_text()
    assert "hunter2" not in page.content()

    publisher.write(Report(settings=settings))
    page.on("dialog", lambda question: question.accept())
    with page.expect_response("**/api/drawing"):
        page.get_by_role("button", name="Remove mask 1").click()
    assert make_settings(config).cameras["gate"].mask == []


def test_escape_asks_before_it_discards_a_drawing_and_a_run_with_no_config_gets_a_whole_one(enlarged, tmp_path):
    page, _ = enlarged("gate=rtsp://admin:hunter2@gate.example/main")
    asked = []
    page.on("dialog", lambda question: (asked.append(question.message), question.dismiss()))
    draw(page, "Draw a zone", TRIANGLE)
    for _ in range(3):
        page.keyboard.press("Escape")
    assert asked == ["Discard what you have drawn?"] * 3
    save(page, "porch")
    page.context.grant_permissions(["clipboard-read"])
    page.get_by_role("button", name="Copy").click()
    (config := tmp_path / "site.yaml").write_text(page.evaluate("navigator.clipboard.readText()"))
    assert list(make_settings(config).cameras["gate"].zones) == ["porch"]
    assert "hunter2" not in config.read_text()
    page.keyboard.press("Escape")
    expect(page.get_by_role("button", name="Enlarge gate")).to_be_focused()
