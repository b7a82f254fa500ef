"""Task files: the initial state, a list of terminal states, then an edge a line.

Their authors' older format has no such list. There a state with no way out is terminal.
"""

import re

from optreward.core.errors import InputError, quote, refuse_past
from optreward.core.texts import content_lines
from optreward.machines.edges import MAX_EDGES, Edge

MAX_BYTES = 1_000_000

_STATE = r"-?[0-9]{1,9}"
_NUMBER = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_TERMINAL = re.compile(rf"\[(?:{_STATE}(?:,{_STATE})*,?)?\]")
_EDGE = re.compile(rf"""\(({_STATE}),({_STATE}),(?:'([^']*)'|"([^"]*)"),(.*)\),?""")
_REWARD = re.compile(rf"ConstantRewardFunction\(({_NUMBER})\)|({_NUMBER})", re.IGNORECASE)
_EXAMPLE = "(0,1,'f&!n',ConstantRewardFunction(0))"


def parse(text: str, name: str) -> tuple[list[Edge], int, list[int]]:
    """The edges, the initial state and the terminal ones."""
    initial = 0
    terminal: list[int] = []
    edges: list[Edge] = []
    lines = content_lines(text)
    is_older_format = len(lines) > 1 and lines[1][1].startswith("(")
    for place, (number, written) in enumerate(lines):
        # Spaces between two words or digits stay, and are an error.
        line = re.sub(r"(?<![\w.]) | (?![\w.])", "", " ".join(written.split()))
        try:
            if place == 0:
                initial = int(_match(_STATE, line, "the initial state, such as 0")[0])
            elif place == 1 and not is_older_format:
                _match(_TERMINAL, line, "the list of terminal states, such as [2] or []")
                terminal = list(map(int, re.findall(_STATE, line)))
            else:
                refuse_past(MAX_EDGES, len(edges) + 1, "the edges", "Use fewer.")
                edges.append(_edge(line))
        except InputError as error:
            raise InputError(f"{name}, line {number}: {error}") from None
    if not edges:
        raise InputError(
            f"{name} ends early. A task file has the initial state, a list of terminal states, "
            f"and then edges such as {_EXAMPLE}."
        )
    if is_older_format:
        with_way_out = {initial} | {edge.source for edge in edges if edge.source != edge.target}
        named = [state for edge in edges for state in (edge.source, edge.target)]
        terminal = [state for state in named if state not in with_way_out]
        edges = [edge for edge in edges if edge.source in with_way_out]
    return edges, initial, terminal


def _match(pattern: str | re.Pattern[str], line: str, wanted: str) -> re.Match[str]:
    match = re.fullmatch(pattern, line)
    if not match:
        raise InputError(f"{quote(line)} is not {wanted}. Nothing in a task file is run as code.")
    return match


def _edge(line: str) -> Edge:
    edge = _match(_EDGE, line, f"an edge such as {_EXAMPLE}")
    source, target, in_single_quotes, in_double_quotes, paid = edge.groups()
    formula = in_single_quotes or in_double_quotes or ""
    reward = _match(_REWARD, paid, "a constant such as ConstantRewardFunction(0.5)")
    wrapped, bare = reward.groups()
    return Edge(int(source), int(target), formula, float(wrapped or bare)).checked()
