import re
from pathlib import Path

import optreward
from tests.support import ROOT, SMALL


def test_a_report_has_every_section_and_fetches_nothing():
    run = optreward.search("hungry-thirsty", settings=SMALL)
    path = run.folder / "report.html"
    page = path.read_text("utf-8")
    for words in ("ceiling", "fitness so far", "by environment", "landscape", "learned policy"):
        assert words in page
    assert "optreward search spec.toml" in page
    assert f"{run.summary['ceiling']:,.0f}" in page
    assert not re.search(r"<script|https?:|src=|\bnan\b", page)
    path.unlink()
    assert optreward.report(run.folder).read_text("utf-8") == page


def test_a_users_text_stays_text():
    source = (ROOT / "domains/key_and_door.py").read_text()
    source = source.replace('"key"', '"<img src=x>"').replace("without it", "<b>bare</b>")
    Path("mine.py").write_text(source)
    Path("<i>.toml").write_text('[domain]\nname = "mine.py:KeyAndDoor"\n')
    page = (optreward.evaluate("<i>.toml", lifetimes=6).folder / "report.html").read_text("utf-8")
    for text in ("<img src=x>", "<b>bare", "<i>"):
        assert text not in page
        assert text.replace("<", "&lt;").replace(">", "&gt;") in page
