"""How a search divides its lifetimes among the controls, the search, and what follows it."""

from collections.abc import Callable

from optreward.estimation.goals import Goal
from optreward.kinds import retuned_control
from optreward.kinds.capabilities import Enumerated
from optreward.kinds.interface import CHOOSE, ControlSearch, Experiment
from optreward.searches.interface import Outline, Search
from optreward.workflows import play_off
from optreward.workflows.scoring import allowance

RETUNING = 1 / 10, 64
"""The share of a run that `retuned` may take, and the fewest lifetimes that it is searched with."""
TABULAR_RETUNING = 1 / 2, 16
FRONT = 2, 16
"""The fewest and the most candidates of a front that are confirmed."""


def _less(lifetimes: int | None, taken: int) -> int | None:
    """What is left of so many, where None is no limit."""
    return None if lifetimes is None else max(lifetimes - taken, 0)


def _front_size(most: int | None, confirm: int) -> int:
    """It may take a quarter of a run."""
    fewest, largest = FRONT
    return largest if most is None else min(max(most // 4 // confirm, fewest), largest)


class Budget:
    def __init__(
        self,
        experiment: Experiment,
        control_searches: dict[str, ControlSearch],
        explaining: Callable[[int | None], int],
    ) -> None:
        """`explaining` gives the lifetimes that follow confirmation, within some room."""
        method = experiment.search
        self.control_searches = control_searches
        self.most = allowance(experiment)
        goal = experiment.stated.goal or Goal()
        self.front = _front_size(self.most, method.confirm) if goal.trade_off else 0
        """How many candidates of a front are confirmed, besides the winner."""
        standing_by = 1 if goal.limits else 0  # It is confirmed if the winner breaks a limit.
        finalists = 1 + len(control_searches) + self.front + standing_by
        self.confirming = finalists * method.confirm
        left = _less(self.most, self.confirming)

        tenth = None if left is None else left // 10
        rivals = sum(control_search.is_candidate for control_search in control_searches.values())
        self.play_off = play_off.lifetimes(experiment, rivals, tenth)
        """For each of its candidates."""
        self.contenders = 1 + rivals
        room = tenth
        if left and tenth is not None and experiment.enough_to_choose:
            room = max(tenth, left - experiment.enough_to_choose)
        self.explaining = explaining(room)

        self.allowances: dict[str, int | None] = {}
        self.searching: dict[str, int] = {}
        """The lifetimes that each control's search, and that for the best, expects to take."""
        self.outlines: dict[str, Outline] = {}
        left = _less(left, self.explaining)
        for name, control_search in control_searches.items():
            if control_search.begin:
                share = left if left is None else int(left * control_search.shares / 12)
                self._add(name, share, control_search.begin(share, {}))
                left = _less(left, self.searching[name])

        self.optional = self.play_off * self.contenders + self.explaining
        self.set_aside = self.confirming + self.optional
        rest = _less(left, self.play_off * self.contenders)
        deal = experiment.deal(CHOOSE)
        self._add("best", rest, method.begin(experiment.space, deal, rest))

    def _add(self, name: str, allowance: int | None, search: Search) -> None:
        self.allowances[name] = allowance
        self.searching[name] = search.planned
        self.outlines[name] = search.outline

    @property
    def needed(self) -> int:
        """The lifetimes that the run is expected to take, but for the `optional` ones."""
        return self.confirming + sum(self.searching.values())


def planned(experiment: Experiment, explaining: Callable[[int | None], int]) -> Budget:
    """With the control `retuned`, if the learner has rates and the run has room for it."""
    control_searches = experiment.control_searches(CHOOSE)
    if retuned_control.NAME in control_searches or not (
        experiment.has_baseline and experiment.space.scales
    ):
        return Budget(experiment, control_searches, explaining)

    def retuned(control_search: ControlSearch) -> Budget:
        return Budget(
            experiment, {retuned_control.NAME: control_search, **control_searches}, explaining
        )

    control_search = retuned_control.control_search(experiment, CHOOSE)
    is_tabular = isinstance(experiment, Enumerated)
    if is_tabular and allowance(experiment) is None:
        return retuned(control_search)

    plain = Budget(experiment, control_searches, explaining)
    confirm = experiment.search.confirm
    share, fewest = TABULAR_RETUNING if is_tabular else RETUNING
    room = share * (plain.most or plain.needed + plain.optional) - confirm
    if plain.most is not None:
        left = plain.most - plain.confirming - confirm
        room = min(room, left * control_search.shares / 12)
        control_search = control_search._replace(shares=12 * room / max(left, 1))
    if room < fewest:
        return plain
    fuller = retuned(control_search)
    within_limit = plain.most is None or fuller.needed <= plain.most
    return fuller if within_limit and fuller.searching[retuned_control.NAME] <= room else plain
