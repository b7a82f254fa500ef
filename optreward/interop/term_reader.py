"""Reading a reward's terms from each step, and refusing those that never come."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from optreward.core.errors import InputError, nearest, quote
from optreward.formulas.vocabulary import dotted_identifier, identifier
from optreward.interop.terms import (
    MISSING,
    OWN,
    Path,
    Terms,
    amount_of,
    find,
    is_number,
    leaves,
    name_of,
    offered,
    refuse_nested,
)

TOTALS = "terms"
"""The key of `info` that holds each term's total over the episode so far."""
PATIENCE = 10_000  # steps, if the first episode is longer


class TermReader:
    def __init__(
        self,
        terms: Sequence[Any],
        function: Terms | None,
        rare: Collection[str],
        spelt_for_formulas: bool,
        ambiguous: Collection[str],
    ) -> None:
        """`ambiguous` are the agent's inputs of which nothing says that they are not terms."""
        if not (function is None or callable(function)):
            raise InputError(
                f"Rewarded was given terms={quote(function)}. It should be a function of "
                "(observation, action, next observation, info) that gives a mapping by term."
            )
        self.function = function
        self.own_is_replaced = False
        """Whether the function has given a term of that name."""
        self._own_is_number = True
        self._keys = {term: term for term in terms}
        self._rare = rare
        self._spelt_for_formulas = spelt_for_formulas
        self._ambiguous = ambiguous
        self._unmet = set(terms)
        self._met: dict[Path, None] = {}
        self._steps = 0

    def zeros(self) -> dict[str, float]:
        return dict.fromkeys([*self._keys, OWN], 0.0)

    def shown(self, totals: dict[str, float]) -> dict[str, float]:
        """A copy for `info`. A reward that is a vector has no one total."""
        shown = totals.copy()
        if not self._own_is_number:
            del shown[OWN]
        return shown

    def amounts(self, step: tuple[Any, ...], reward: Any, ended: bool) -> dict[str, float]:
        """Of the terms that a step has, and of `own`. `step` has the arguments of the function."""
        offer = offered(self.function, step, reward)
        self.own_is_replaced |= offer[OWN] is not reward
        for name in self._ambiguous:
            if name in offer:
                raise InputError(
                    f"The formula's {name!r} may be the agent's input or the term of that name. "
                    f'Give Rewarded {{"formula": ..., "terms": [{name!r}]}} if it is the term, and '
                    '"terms": [] if it is not.'
                )
        if self._unmet:
            self._note_names(offer)
        amounts = {}
        for term, key in self._keys.items():
            value = offer[key] if key in offer else find(offer, key)
            if value is not MISSING:
                amounts[term] = float(value) if isinstance(value, float) else amount_of(term, value)
        self._own_is_number = OWN in amounts or is_number(offer[OWN])
        if self._own_is_number and OWN not in amounts:
            amounts[OWN] = amount_of(OWN, offer[OWN])
        if self._unmet:
            self._unmet -= amounts.keys()
            self._steps += 1
            if ended or self._steps % PATIENCE == 0:
                self._refuse_unmet(ended)
        return amounts

    def _note_names(self, offer: Mapping[Any, Any]) -> None:
        new = [path for path, value in leaves(offer) if path not in self._met and is_number(value)]
        self._met |= dict.fromkeys(new)
        if not (new and self._spelt_for_formulas):
            return
        names = list(dict.fromkeys(map(name_of, self._met)))
        for term in self._unmet - set(names):
            alike = [name for name in names if term in (identifier(name), dotted_identifier(name))]
            if len(alike) > 1:
                raise InputError(
                    f"The formula's {term!r} may stand for {alike[0]!r} or for {alike[1]!r}. Let a "
                    f"terms function give the one that you mean as {term!r}."
                )
            if alike:
                self._keys[term] = alike[0]

    def _refuse_unmet(self, ended: bool) -> None:
        for term in sorted(self._unmet, key=str):
            if term in self._rare:
                # Another Rewarded beneath this one has a total for a rare term before it appears.
                refuse_nested(term, [path for path in self._met if path[0] != TOTALS])
                continue
            refuse_nested(term, self._met)
            met = sorted(map(name_of, self._met))
            close = nearest(str(term), met)
            guess = f" Did you mean {close!r}?" if close else ""
            raise InputError(
                f"The term {term!r} never appeared in {'an episode of ' if ended else ''}"
                f"{self._steps:,} steps. Those that did are: {', '.join(met)}.{guess} If it "
                f"appears only in some episodes, pass rare=[{term!r}] to Rewarded."
            )
