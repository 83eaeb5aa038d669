"""The page, in a real browser."""

from pathlib import Path

import pandas as pd
import pytest
from browser import in_browser, needs_browser

from gensim_jose import JoSE, TableCorpus
from gensim_jose.topics import TopicModel

MARKUP = (
    "</script><!--<script>document.title='ran'</script><img/src=x/onerror=document.title='ran'>"
)
PROBE = """<script>(async () => {
const all = selector => [...document.querySelectorAll(selector)];
const pause = () => new Promise(done => setTimeout(done, 400));
const points = () => byId("map").data.slice(1).reduce((sum, trace) => sum + trace.x.length, 0);
const found = {};
await pause();
found.points = [points()];
const dot = all("#map .point")[0].getBoundingClientRect();
const at = { clientX: dot.x + dot.width / 2, clientY: dot.y + dot.height / 2, bubbles: true };
const surface = all("#map .nsewdrag")[0];
surface.dispatchEvent(new MouseEvent("mousemove", at));
await pause();
found.tip = byId("tip").hidden ? null : byId("tip").textContent;
const width = () => byId("map").layout.xaxis.range.reduce((low, high) => high - low);
const whole = width();
surface.dispatchEvent(new WheelEvent("wheel", { ...at, deltaY: -200 }));
await pause();
found.zoomed = width() < whole;
found.labels = all("#map .annotation-text").map(label => label.textContent);
found.months = byId("time").data.map(trace => trace.y);
all("nav button")[1].click();
await pause();
found.points.push(points());
found.series = byId("time").data.length;
byId("reset").click();
byId("search").value = "日本2 SHOP1";
byId("search").dispatchEvent(new Event("input"));
await pause();
found.points.push(points());
found.listed = all("aside article").length;
found.searched = byId("time").data.map(trace => trace.y);
found.first = all("nav button small").map(small => small.textContent);
found.title = document.title;
found.strays = all("body img, body a:not(.modebar-btn)").length + all("script").length - 4;
found.fetched = performance.getEntriesByType("resource").length;
document.body.textContent = "FOUND" + JSON.stringify(found);
})()</script>"""


@pytest.fixture
def page(run):
    rows = [
        {
            "id": f"{MARKUP}{n}",
            "text": f"{MARKUP}{n % 4} @DATA@ " + f"日本{n % 4} <b>{n % 4} " * 9,
            MARKUP: f"shop{n % 3}",
            "date": f"2024-0{1 + n // 4}-05",
        }
        for n in range(12)
    ]
    pd.DataFrame(rows).to_csv("t.csv", index=False)
    settings = "--tokenizer spaces --min-count 1 --sample 0 --workers 1 --keep-column date"
    run("train", "t.csv", "-o", "model", "--keep-column", MARKUP, *settings.split())
    run("topics", "model", "-k", 4, "--html", "page.html", "--name", "1=<a href=x>&lt;</a>")
    return Path("page.html").read_text("utf-8")


@needs_browser
def test_it_can_be_explored_and_text_stays_text(page, tmp_path):
    found = in_browser(page, PROBE, tmp_path)
    assert (found["title"], found["strays"], found["fetched"]) == ("4 topics of model", 0, 0)
    assert (found["points"], found["listed"], found["series"]) == ([12, 3, 1], 1, 1)
    assert found["tip"].count(MARKUP) >= 3
    assert "@DATA@ 日本" in found["tip"]
    assert "1 <a href=x>&lt;</a>" in found["labels"]
    assert found["zoomed"]
    assert found["months"] == [[1, 1, 1]] * 4
    assert found["searched"] == [[0, 0, 1]]
    assert found["first"] == ["1 found", "0 found", "0 found", "0 found"]


@needs_browser
def test_of_many_topics_over_time_the_small_ones_share_a_colour(tmp_path):
    texts = [f"a{n % 51} b{n % 51} c{n % 51} d{n}" for n in range(153)]
    frame = pd.DataFrame({"text": texts, "day": pd.date_range("2024-01-01", periods=153)})
    model = JoSE(TableCorpus(frame, keep="day"), min_count=1, workers=1)
    probe = """<script>setTimeout(() => document.body.textContent = "FOUND" + JSON.stringify({
    series: byId("time").data.map(trace => trace.y), names: byId("time").data.map(t => t.name)
    }), 1000)</script>"""
    found = in_browser(TopicModel(51).fit(model).to_html(), probe, tmp_path)
    assert len(found["series"]) == 9
    assert sum(map(sum, found["series"])) == 153
    assert found["names"][-1].startswith("43 ")


def test_ambiguous_dates_are_not_drawn_in_silence(run):
    Path("t.csv").write_text("text,day\nred sky,01/02/2024\nblue sea,03/04/2024\n")
    run("train", "t.csv", "-o", "model", "--min-count", 1, "--keep-column", "day")
    command = ["topics", "model", "-k", 2, "--html", "page.html"]
    run(*command)
    assert "--date-format" in run.warnings[0]
    assert "--date-format" in run(*command, "--date-column", "day", status=1)
