"""A domain that is stepped, with a reward, as a Gymnasium environment."""

from collections.abc import Sequence
from functools import reduce
from operator import getitem
from typing import Any

import gymnasium
import numpy as np

from optreward.compiler.python_copy import Fields, flattened
from optreward.core.arrays import Floats
from optreward.core.sketches import as_pixels
from optreward.formulas import registers
from optreward.formulas.evaluator import CompiledFormula
from optreward.formulas.visits import ENDED, Visits
from optreward.interop import render_modes
from optreward.interop.spaces import action_space, observation_space
from optreward.simulators import dynamics
from optreward.simulators.compiled_simulator import CompiledSimulator
from optreward.simulators.dynamics import (
    DRAW,
    FAILED,
    GOES_ON,
    PAUSED,
    RESET,
    STEP,
    TERMINATED,
    Dynamics,
    DynamicsSession,
)
from optreward.simulators.histories import SteppedLegend
from optreward.simulators.sites import SiteGrid, grid_of
from optreward.simulators.sketcher import Sketcher


class SteppedEnv(gymnasium.Env[Any, Any]):
    """A seed starts a new lifetime. A reset without one starts that lifetime's next episode."""

    metadata = render_modes.METADATA

    def __init__(
        self,
        stepped: Dynamics,
        legend: SteppedLegend,
        pay: Floats,
        shift: float,
        worth: Floats,
        delayed: bool,
        limit: int,
        sketcher: Sketcher | None,
        render_mode: str | None,
    ) -> None:
        self.dynamics = stepped
        self._domain = getattr(stepped, "domain", stepped)
        """The dynamics without any machines."""
        self._seen = "observation" if self._domain is stepped else "domain_observation"
        self.legend = legend
        self.pay = pay
        self.shift = shift
        self.worth = worth
        self.delayed = delayed
        self.limit = limit
        self.sketcher = sketcher
        self.render_mode = render_mode
        self.actions = stepped.spaces.actions
        self.observation_space = observation_space(stepped.spaces)
        self.action_space = action_space(stepped.spaces)
        self._rows = np.zeros(1, stepped.row)
        self._session: DynamicsSession | None = None
        self._age = -1
        self._as_stepped = self._rows.copy()
        self._payer: CompiledFormula | None = None
        self._reads_state_left = False
        self._sites: SiteGrid | None = None
        """If the formula counts visits."""
        self._visits = Visits()

    def pay_by(self, payer: CompiledFormula, paths: Sequence[Sequence[str | int]]) -> None:
        """Add what a formula pays, whose inputs lie along these paths in a row."""
        self._payer = payer
        self._paths = paths
        self._reads_state_left = bool((payer.code.inputs >= len(paths)).any())
        if payer.code.reads[registers.ACTION_VISITS : registers.GAP + 1].any():
            self._sites = grid_of(self.dynamics.spaces)

    def _site(self) -> tuple[int, ...] | None:
        return self._sites.cell(self._rows["observation"][0]) if self._sites else None

    def inputs(self) -> Floats:
        """What that formula may read of the last step."""
        return np.array([reduce(getitem, path, self._rows[0]) for path in self._paths], float)

    def _inputs_before_step(self) -> Floats:
        """If the user has set a simulator's state, what follows from it is worked out again."""
        if isinstance(self._domain, CompiledSimulator) and (self._rows != self._as_stepped).any():
            methods = self._domain.methods
            self._rows[self._seen] = flattened("observe", methods.observe(self.state))
            if self._domain.variables:
                self._rows["state"]["variables"] = list(methods.variables(self.state).values())
        return self.inputs()

    @property
    def state(self) -> Fields:
        """A simulator's, whose fields can be read and set."""
        return Fields("state", self._rows["state"]["now"])

    def __getstate__(self) -> dict[str, Any]:
        """A copy goes on with the lifetime and the episode, as a stopped learner's does.

        Where an episode cannot be played again to the same state, the copy needs a reset.
        """
        is_open = self._session is not None
        saved = None
        if self._session is not None and self._age >= 0:
            saved = self._session.saved()
        return vars(self) | {
            "_session": (is_open, saved),
            "_age": -1 if saved is None else self._age,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        is_open, saved = state["_session"]
        self._rows = self._rows.copy()
        self._session = self.dynamics.open(self._rows, saved) if is_open else None

    def _ask(self, request: int) -> int:
        session: Any = self._session
        call = request, 0, self._key, self._age
        function = dynamics.FUNCTION(session.address)
        status: int = function(*call, 0, session.shared, self._rows.ctypes.data)
        numbers = np.append(self._rows["amounts"], self._rows["observation"])
        if status == FAILED or not np.isfinite(numbers).all():
            self._age = -1
            session.explain(np.array(call, dynamics.CALL)[()])
        if self._reads_state_left:
            self._as_stepped = self._rows.copy()
        return status

    def _observation(self) -> Any:
        seen = self._rows["observation"][0]
        return int(seen[0]) if self.dynamics.spaces.categories else seen.copy()

    def _start(self, request: int) -> None:
        self._key = int(self.np_random.integers(2**64, dtype=np.uint64))
        self._age = 0
        self._ask(request)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None or self._session is None:
            self.close()
            self._rows = np.zeros(1, self.dynamics.row)
            self._session = self.dynamics.open(self._rows, None)
            self._start(DRAW)
            if self._payer:
                self._payer.be_born()
                self._visits = Visits()
        self._start(RESET)
        self._held = 0.0
        return self._observation(), {}

    def _as_numbers(self, action: Any) -> Any:
        limits = self.dynamics.spaces.limits
        if limits is not None and np.size(action) == len(limits):
            return np.ravel(action).clip(*limits.T)
        if not self.action_space.contains(action):
            raise gymnasium.error.InvalidAction(f"{action!r} is not in {self.action_space}.")
        return np.ravel(action) - self.dynamics.spaces.first_choices

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._age < 0:
            raise gymnasium.error.ResetNeeded("The episode is over, or yet to start. Call reset().")
        action = self._as_numbers(action)
        left = self._inputs_before_step() if self._reads_state_left else np.zeros(0)
        site_left = self._site()
        self._rows["action"] = action
        status = self._ask(STEP)
        amounts = self._rows["amounts"][0]
        terminated = status == TERMINATED
        ended = status not in (GOES_ON, PAUSED) or self._age + 1 == self.limit
        if self._payer:
            inputs = np.append(self.inputs(), left)[:, None]
            agent = {"episode_step": self._age}
            if self._sites:
                reached = ENDED if status in (TERMINATED, PAUSED) else self._site()
                agent |= self._visits.count(site_left, tuple(action.tolist()), reached, ended)
            self._held += float(self._payer(inputs, agent)[0])
        self._age = -1 if ended else self._age + 1
        self._held += self.shift + float((self.pay * amounts).sum())
        reward = 0.0
        if ended or status == PAUSED or not self.delayed:
            reward = self._held
            self._held = 0.0
        terms = self.legend.terms
        numbers = amounts.tolist()
        info = {
            "fitness": float((self.worth * amounts).sum()),
            "terms": dict(zip(terms, numbers, strict=False)),
            "events": dict(zip(self.legend.counted, numbers[len(terms) :], strict=False)),
        }
        return self._observation(), reward, terminated, ended and not terminated, info

    def render(self) -> Any:
        if self.render_mode == "ansi":
            named = zip(self.dynamics.spaces.names, self._rows["observation"][0], strict=True)
            return "".join(f"{name}: {x:.4g}\n" for name, x in named)
        state = self._rows["state"]["now"][0] if self._rows.dtype["state"].names else {}
        return as_pixels(self.sketcher(state, self._rows[self._seen][0])) if self.sketcher else None

    def close(self) -> None:
        if self._session is not None:
            self._session.close()
        self._session = None
        self._age = -1
