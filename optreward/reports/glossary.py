"""Our words, each explained on a page just below the first block that uses it."""

import re

from markupsafe import Markup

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
    "winner": "the best candidate that was tried, which may be a control",
    "control": "a simple reward with which the winner is compared",
    "baseline": "the reward to beat, which by default pays just what fitness counts",
    "fitness-based": "paying just what fitness counts",
    "shifted": "the baseline with the best constant added to every step",
    "retuned": "shifted, with the learner's rates and discount searched too",
    "ceiling": "the most that an agent could expect if it knew everything from birth",
    "merit": "the number by which candidates are ranked, in place of their mean",
    "95% interval": "a range that holds the true value 19 times in 20",
    "undecided": "of a difference whose interval holds 0, so that it may be chance",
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
    "censored": "of a life that had not ended when its log did",
}

_BLOCK = re.compile(r'<p\b.*?</p>|<ul class="findings">.*?</ul>|<table\b.*?</table></div>', re.S)
_HIDDEN = re.compile(r"<code>.*?</code>|<[^>]*>|log scale|log odds", re.S)
_FORMS = {
    word: re.compile(rf"(?<![\w.-]){re.sub('y$', '(?:y|ie)', word)}(?:e?s)?(?![\w-])", re.I)
    for word in WORDS
}


def explained(page: str) -> str:
    """The same page, with a line of definitions after each block that brings new words."""
    waiting = dict(WORDS)

    def after(block: re.Match[str]) -> str:
        texts, lines = [_HIDDEN.sub(" ", block[0])], []
        for text in texts:  # A definition may use further words.
            places = {w: found.start() for w in waiting if (found := _FORMS[w].search(text))}
            for word in sorted(places, key=places.__getitem__):
                texts.append(meaning := waiting.pop(word))
                lines.append(
                    Markup("<dfn>{}</dfn>: {}.").format(word[0].upper() + word[1:], meaning)
                )
        return block[0] + (f'\n<div class="defined">{" ".join(lines)}</div>' if lines else "")

    head, body, rest = page.partition("</nav>")
    return head + body + _BLOCK.sub(after, rest)
