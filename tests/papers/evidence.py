"""What must hold of the page of any paper."""

import html
import re

from optreward.papers.reproduction import PAPERS


def sections(run):
    """By its anchor, the text of each claim's section."""
    page = (run.folder / "report.html").read_text("utf-8")
    found = re.findall(r'<section class="claim" id="(.*?)">(.*?)</section>', page, re.S)
    return {anchor: html.unescape(section) for anchor, section in found}


def assert_every_claim_shows_its_evidence(run):
    claims = run.summary["claims"]
    (name,) = {claim["paper"] for claim in claims}
    declared = sum(study.claims for study in PAPERS[name].studies.values())
    assert [claim["number"] for claim in claims] == list(range(1, declared + 1))
    assert len({claim["claim"] for claim in claims}) == declared

    page = (run.folder / "report.html").read_text("utf-8")
    links = re.findall(r'<td>(\d+)\. .*?<a href="#(.*?)">Evidence</a>', page)
    by_anchor = sections(run)
    for claim, (number, anchor) in zip(claims, links, strict=True):
        section = by_anchor[anchor]
        assert int(number) == claim["number"]
        for key in ("claim", "says", "measure", "our_range", "measured", "length"):
            assert claim[key] and claim[key] in section, (claim["claim"], key)
        assert claim["quantities"], claim["claim"]
        for quantity in claim["quantities"]:
            assert f"{quantity['name']}</th><td>{quantity['measured']}<" in section
        assert f"--claim {number}</pre>" in section
        assert ('class="ours"' in section) == claim["ours"]
        assert claim["published"] != claim["our_range"]
