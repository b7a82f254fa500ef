"""Our words, each explained on a page just below the first block that uses it."""

import re
from collections import deque
from collections.abc import Iterable

from markupsafe import Markup

from optreward.reports.wording import capitalised

WORDS = {
    "reward": "what an agent learns from, step by step",
    "fitness": "the score of a lifetime, which is what you really want",
    "lifetime": "one agent's whole life, which starts with nothing learned",
    "term": "something that a reward can pay for",
    "event": "something that happens and is counted",
    "episode": "a part of a life, after which the agent returns to a start",
    "environment": "one instance of the problem, such as one layout of a grid",
    "learner": "the algorithm by which an agent learns",
    "candidate": "one reward, with the learner's settings under which it is tried",
    "winner": "the best candidate that was found, which may be a control",
    "control": "a simple reward with which the winner is compared",
    "baseline": "the reward to beat: your own, or else one that pays just what fitness counts",
    "fitness-based": "paying just what fitness counts",
    "shifted": "the baseline with the best constant added to every step",
    "retuned": "shifted, with the learner's rates and discount searched too",
    "ceiling": "the most that an agent could expect if it knew everything from birth",
    "merit": "the number by which candidates are ranked, in place of their mean",
    "95% interval": "a range that holds the true value 19 times in 20. It allows for rare results "
    "that the sample has not met, so it may reach further on one side",
    "undecided": "of a difference whose interval holds 0, so that it may be chance",
    "measure": "any number of a lifetime other than fitness, such as the count of an event",
    "front": "the candidates that no other betters in both of two respects",
    "sd": "standard deviation",
    "diverged": "of a learner whose values blew up, so that it has no fitness",
    "misaligned": "of a reward under which even a perfect learner would do badly",
    "machine": "a reward with a memory, drawn as states joined by arrows",
    "task": "a machine that defines fitness",
    "trainer": "your own code, one call of which trains and scores an agent",
    "sweep": "a set of runs that differ in a setting",
    "world": "one simulation of the ecology, which lasts if its agents do not die out",
    "strategy": "whether agents evolve and learn (ERL), only evolve (E), only learn (L), do "
    "neither (F), or act at random (B)",
    "replicate": "one of the independent repeats of a world",
    "channel": "one thing that an agent senses; its weight says how much the agent's reward "
    "values it",
    "founder": "one of the agents with which a world starts",
    "lineage": "the record of every individual, with its parents and its genes",
    "log": "the lineage of one world",
    "treatment": "the settings and the strategy under which some worlds were run",
    "survivor": "an agent that is alive at the end of its world",
    "pedigree": "who is whose parent and mate",
    "drift": "the change in a gene that comes from luck alone",
    "contender": "a reward, or a set of evolved genomes, in a contest",
    "stretch": "a period of a world's time",
    "p-value": "the chance of a result at least as extreme if there were no real effect; a "
    "corrected one allows for the number of tests",
    "censored": "of a life that had not ended when its log did",
}

_BLOCK = re.compile(
    r'<section class="story">.*?</section>|<p\b.*?</p>|<ul class="findings">.*?</ul>'
    r"|<table\b.*?</table></div>",
    re.S,
)
_HIDDEN = re.compile(r"<code>.*?</code>|<[^>]*>|log scale|log odds", re.S)
_FORMS = {
    word: re.compile(rf"(?<![\w.-]){re.sub('y$', '(?:y|ie)', word)}(?:e?s)?(?![\w-])", re.I)
    for word in WORDS
}


def explained(page: str) -> str:
    """The same page, with definitions that unfold after each block that brings new words."""
    unexplained = dict(WORDS)

    def with_definitions(match: re.Match[str]) -> str:
        block = match[0]
        words = []
        definitions = []
        texts = deque([_HIDDEN.sub(" ", block)])
        while texts:
            for word in _used_in(texts.popleft(), unexplained):
                meaning = unexplained.pop(word)
                words.append(word)
                definitions.append(Markup("<dfn>{}</dfn>: {}.").format(capitalised(word), meaning))
                texts.append(meaning)  # A definition may use further words.
        if not definitions:
            return block
        return (
            f'{block}\n<details class="defined"><summary>Definitions: {", ".join(words)}</summary>'
            f"{' '.join(definitions)}</details>"
        )

    links, end_of_links, body = page.partition("</nav>")
    return links + end_of_links + _BLOCK.sub(with_definitions, body)


def _used_in(text: str, words: Iterable[str]) -> list[str]:
    """Those of some words that a text uses, in the order in which it does."""
    lowered = text.lower()
    places = {}
    for word in words:
        # Looking for a word's stem is far quicker than looking for its forms.
        if word[:-1] in lowered and (use := _FORMS[word].search(text)):
            places[word] = use.start()
    return sorted(places, key=lambda word: places[word])
