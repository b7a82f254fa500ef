"""One of our learners in a world, paid by any reward, as a problem."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from optreward.core.arrays import Arrays, Floats, Integers
from optreward.core.devices import CPU, Width, card_work
from optreward.core.errors import InputError
from optreward.domains import returns
from optreward.domains.fitness import UserFitness
from optreward.domains.lifetime import Lifetime
from optreward.engine.backends import backend_for, left_to_cpu
from optreward.engine.interface import LEARNED, Backend, Batch, CardBackend, Setup
from optreward.engine.learner import Learner
from optreward.engine.payments import HISTORY_EFFORT, Lowerer, effort_of
from optreward.engine.schedule import schedule_of
from optreward.engine.worlds.interface import World, Worlds
from optreward.estimation.deals import Deal
from optreward.estimation.intervals import FitnessBounds
from optreward.formulas.registers import MAX_PARTS
from optreward.formulas.trees import AGENT
from optreward.problems.interface import CALL_STEPS, Reply, Unit, reply_to
from optreward.problems.pieces import Piece, Progress, blocks, work_through
from optreward.rewards.reward import MACHINE, TASK, Group, Reward, RewardRows, Whose
from optreward.rewards.settings import FEATURES

MAX_COLUMNS_KEPT = 256
RECORDING_EFFORT = 40  # what a fitness of the history adds to a step
RECORDED_LIFETIMES = 8  # at a time
RECORDED_STEPS = 2_000_000  # at a time, unless one lifetime has more
COPYING_EFFORT = 18  # that of copying one recorded step for a continuation


@dataclass(frozen=True)
class LearningProblem:
    """`rewards` says what the numbers of a candidate mean.

    A detailed unit gives these too, each [candidate, lifetime, ...]. `counts`, `pace`, `episodes`,
    `episode_fitness`, `policy` and `last_state` are a back end's. Over the steps that fitness
    counts, `scored` has each event's count, and `amounts` each term's sum followed by the number of
    steps. For rewards that are written as formulas, `earned` has what each part paid, and `times`
    the counts of the world's columns if those are few. `weights` are those that a learner that
    adapts its reward ends with.
    """

    seed: int
    worlds: Worlds
    rewards: RewardRows
    lifetime: Lifetime
    learner: Learner
    delayed: bool
    user_fitness: UserFitness | None
    par: Floats  # [environment x turn], if the lifetime has a window
    fitness_bounds: FitnessBounds | None
    keeps_policy: bool = False
    """If so, a unit has one candidate, and also gives the arrays that its agents have learned."""
    device: str = CPU

    @property
    def world(self) -> World:
        return self.worlds.usual

    @property
    def steps(self) -> int:
        return self.lifetime.simulated

    @property
    def _reads_history(self) -> bool:
        return self.user_fitness is not None and self.user_fitness.reads_history

    @cached_property
    def _reward_effort(self) -> int:
        effort = max(map(effort_of, self.rewards.listed))
        if self.delayed:
            effort = max(effort, HISTORY_EFFORT)
        if self.rewards.spells_formulas:
            effort = max(effort, HISTORY_EFFORT // 2)
        return effort + RECORDING_EFFORT if self._reads_history else effort

    def _setup(self, world: World, device: str) -> Setup:
        if self._reads_history:  # It records only a few lifetimes at a time.
            device = CPU
        return Setup(world, self.lifetime, self.learner, self.delayed, self._reward_effort, device)

    @cached_property
    def _backends(self) -> list[Backend]:
        return [backend_for(self._setup(world, self.device)) for world in self.worlds.ready]

    @property
    def backend(self) -> Backend:
        """That of the usual world."""
        return self._backends[0]

    def _backend_of(self, world: World) -> Backend:
        for ready, backend in zip(self.worlds.ready, self._backends, strict=True):
            if ready is world:
                return backend
        card_work().left_to_cpu = "Evolved machines"  # Each would need a trial of its own.
        return backend_for(self._setup(world, CPU))

    def __getstate__(self) -> dict[str, Any]:
        """A card's back ends are made anew in each process, and try its own card."""
        state = dict(vars(self))
        if self.device != CPU:
            state.pop("_backends", None)
        return state

    @property
    def left_to_cpu(self) -> str:
        """What a card has no kernel for, if that is all of its lifetimes."""
        if self._reads_history:
            return "Lifetimes that fitness.history reads"
        return left_to_cpu(self._setup(self.world, self.device))

    @cached_property
    def width(self) -> Width | None:
        """Of a card. Where most of its rewards are left to the CPU, units are sized for that."""
        rewards = self.rewards
        if self.device == CPU or rewards.spells_formulas or rewards.spells_machines:
            return None
        lowerer = Lowerer(self.world, self.learner, self.lifetime.steps)
        if any(lowerer.needs_code(Reward(formula, None)) for formula in rewards.listed):
            return None
        return self.backend.width

    @property
    def wants_wide_rounds(self) -> bool:
        """Whether a card lives it, with numbers of its own, so that searches may suit the card."""
        return self.learner.differs_on_card and self.width is not None

    def check_card(self, candidate: Floats, is_at_hand: bool) -> None:
        """Refuse what a card cannot run, and try the card if this process is to have one."""
        backend, batch = self.batch(Unit(candidate[None], "", range(1)))
        if isinstance(backend, CardBackend):
            backend.check_program(batch)
            if is_at_hand:
                backend.check_card(batch)

    @cached_property
    def lanes(self) -> int:
        """Candidates that each need code or machines of their own cannot share lanes."""
        rewards = self.rewards
        has_code = not all(formula.is_table for formula in rewards.listed)
        many = len(rewards.listed) > 2  # One of them is the baseline.
        if rewards.spells_formulas or rewards.spells_machines or (has_code and many):
            return 1
        if self._reads_history:
            return min(self.backend.lanes, RECORDED_LIFETIMES)
        return self.backend.lanes

    @cached_property
    def cost(self) -> int:
        worlds = zip(self.worlds.ready, self._backends, strict=True)
        cost = max(self.steps * backend.effort + world.set_up for world, backend in worlds)
        if self.user_fitness or self.lifetime.averaged:
            cost += 16 * len(self.bin_ends()) * len(self.world.worth)
        return cost + self.worlds.making

    def check(self) -> None:
        """Refuse a learner that cannot live in these worlds, or learn from these rewards."""
        assert self._backends
        if self.learner.reads_machines and self.rewards.spells_formulas:
            raise InputError(
                f"learner.name = {self.learner.name!r} learns from what each state of a machine "
                "would have paid, which is not known for every formula that can evolve. Use "
                "another learner, such as 'q-learning', or another search.method."
            )
        if self.learner.reads_machines:
            lowerer = Lowerer(self.world, self.learner, self.lifetime.steps)
            for formula in self.rewards.listed:
                lowerer.check(Reward(formula.replacing({TASK: MACHINE}), Whose.GIVEN))

    def deal(self, purpose: str) -> Deal:
        return Deal(self.seed, purpose, self.world.weights, fitness_bounds=self.fitness_bounds)

    def bin_ends(self, detailed: bool = True) -> Integers:
        """The learning steps taken by the end of each time bin."""
        return self.lifetime.bin_ends(detailed)

    def fitness(self, counts: Floats | Integers) -> Floats:
        """Reduce `counts[..., time bin, event]` to the fitness that the domain declares."""
        return np.asarray((counts.sum(axis=-2) * self.world.worth).sum(axis=-1))

    def lowerer(self, group: Group) -> Lowerer:
        return Lowerer(self.worlds.of(group.reward), self.learner, self.lifetime.steps)

    def group_of(self, candidate: Floats) -> Group:
        (group,) = self.rewards.groups(candidate[None])
        return group

    def paid(self, candidates: Floats) -> Floats:
        """The table of pay [candidate, column] of candidates whose rewards have one form."""
        (group,) = self.rewards.groups(candidates)
        return self.lowerer(group).table(group)

    def blank(self, unit: Unit) -> Arrays:
        shapes: dict[str, tuple[tuple[int, ...], Any]] = {
            "fitness": ((), float),
            "steps": ((), np.int64),
        }
        if unit.detailed or unit.measured:
            shapes["scored"] = (len(self.world.worth),), float
        if unit.detailed:
            shapes |= self._detailed_shapes()
        if self.keeps_policy:
            for name, array in self.unborn_policy(unit.candidates[0]).items():
                if name.startswith(LEARNED):
                    shapes[name] = array.shape, array.dtype
        jobs = len(unit.candidates), len(unit.lifetimes)
        return {name: np.zeros(jobs + shape, kind) for name, (shape, kind) in shapes.items()}

    def _detailed_shapes(self) -> dict[str, tuple[tuple[int, ...], Any]]:
        world = self.world
        bins = len(self.bin_ends())
        has_one_world = len(self.worlds.ready) == 1 and not self.rewards.spells_machines
        shapes: dict[str, tuple[tuple[int, ...], Any]] = {
            "counts": ((bins, len(world.worth)), world.count_type),
            "amounts": ((world.terms + 1,), float),
        }
        if observations := max(ready.observations for ready in self.worlds.ready):
            shapes["policy"] = (observations,), np.uint8
            shapes["last_state"] = (), np.int64
        if self.lifetime.window:
            shapes["pace"] = (bins,), float
        if self.lifetime.averaged:
            shapes["episodes"] = (bins,), np.int64
            shapes["episode_fitness"] = (bins,), float
        if self.learner.adapts_reward and has_one_world:
            shapes["weights"] = (world.terms + len(self._features),), float
        if self.rewards.by_part:
            shapes["earned"] = (MAX_PARTS,), float
        if self.rewards.by_part and has_one_world and len(world.columns.steps) <= MAX_COLUMNS_KEPT:
            shapes["times"] = (len(world.columns.steps),), float
        return shapes

    @property
    def _features(self) -> list[str]:
        """Those of history that a sum has, in its order."""
        return [name for name in self.rewards.listed[0].leaves(AGENT) if name in FEATURES]

    def unborn_policy(self, candidate: Floats) -> Arrays:
        backend, batch = self.batch(Unit(candidate[None], "", range(1)))
        return backend.unborn_policy(batch)

    def batch(self, unit: Unit, recorded: int = 0) -> tuple[Backend, Batch]:
        """For a unit whose candidates' rewards have one form."""
        groups = list(self.rewards.groups(unit.candidates))
        lowerer = self.lowerer(groups[0])
        return self._backend_of(lowerer.world), self._batch(unit, lowerer, groups, recorded)

    def _batch(self, unit: Unit, lowerer: Lowerer, groups: Sequence[Group], recorded: int) -> Batch:
        deal = self.deal(unit.purpose)
        counts_by_bin = self.user_fitness is not None and not self._reads_history
        bin_ends = self.bin_ends(unit.detailed or counts_by_bin)
        return Batch(
            keys=deal.keys(unit.lifetimes),
            environments=deal.environments(unit.lifetimes),
            payment=lowerer.payment(groups, tallies=unit.detailed),
            settings=lowerer.settings(groups),
            schedule=schedule_of(
                self.lifetime, lowerer.world.phases, self.par, bin_ends, unit.detailed
            ),
            detailed=unit.detailed,
            recorded=recorded,
            keeps_policy=self.keeps_policy,
        )

    def run(self, unit: Unit, steps: int) -> Reply:
        def work(piece: Piece, allowance: int, state: Any) -> Progress:
            part = unit.part(piece.rows, piece.columns)
            if not self._reads_history:
                return self._live(part, allowance, state)
            progress = self._record(part, allowance, state)
            if progress.arrays is not None:
                self._judge_histories(progress.arrays)
            return progress

        progress = work_through(self._pieces(unit), work, self.blank(unit), steps, unit.state)
        return reply_to(unit, progress)

    def _pieces(self, unit: Unit) -> Iterator[Piece]:
        """Each can be one batch."""
        sharing: dict[Any, list[Integers]] = {}
        for number, group in enumerate(self.rewards.groups(unit.candidates)):
            key: Any = number
            if not isinstance(group.reward.machines, Sequence):
                key = group.reward.machines, self.lowerer(group).kinship(group.reward)
            sharing.setdefault(key, []).append(group.rows)
        lifetimes = len(unit.lifetimes)
        for rows in map(np.concatenate, sharing.values()):
            if self._reads_history:
                size = max(1, min(RECORDED_LIFETIMES, RECORDED_STEPS // self.steps))
                height = min(len(rows), size)
                yield from blocks(rows, lifetimes, height, size // height)
            elif lifetimes:
                yield Piece(rows, range(lifetimes))

    def _live(self, unit: Unit, allowance: int, state: Any, recorded: int = 0) -> Progress:
        """Work on a piece. Its groups keep their order, since `_pieces` puts each one together."""
        groups = list(self.rewards.groups(unit.candidates))
        lowerer = self.lowerer(groups[0])
        batch = self._batch(unit, lowerer, groups, recorded)
        progress = self._backend_of(lowerer.world).live(batch, allowance, state)
        if (results := progress.arrays) is None:
            return progress
        results["fitness"] = self._fitness_of(results)
        if unit.detailed or unit.measured:
            results["scored"] = self._scored(results).sum(axis=-2)
        if unit.detailed:
            self._add_detail(results, batch, lowerer, groups)
        if recorded:
            for job, record in np.ndenumerate(results["records"]):
                history = lowerer.world.history(record, self.lifetime)
                results["records"][job] = history | {"environment": batch.environments[job[1]]}
        return progress

    def _scored(self, results: Arrays) -> Floats:
        """The counts [..., time bin, event] that fitness is taken from."""
        return results["tested" if self.lifetime.final_tests else "counts"]

    def _fitness_of(self, results: Arrays) -> Floats:
        sound = ~results["diverged"]
        if self.lifetime.averaged:
            fitness = returns.mean(results["episodes"], results["episode_fitness"])
        else:
            fitness = self.fitness(self._scored(results))
        fitness = np.where(sound, fitness, np.nan)
        if self.user_fitness and not self._reads_history and sound.any():
            counts = self._scored(results)[sound]
            ends = self.lifetime.scored_ends()
            fitness[sound] = self.user_fitness.of_counts(counts, ends, self.world.worth)
        return fitness

    def _add_detail(
        self, results: Arrays, batch: Batch, lowerer: Lowerer, groups: Sequence[Group]
    ) -> None:
        world = lowerer.world
        times = results["times"]
        if world is self.world:  # Other machines have other terms.
            steps = (times * world.columns.steps).sum(axis=-1)
            results["amounts"] = np.dstack([world.amounts(times), steps])
        if self.rewards.by_part:
            tallied = results.get("earned")
            results["earned"] = np.zeros((*times.shape[:2], MAX_PARTS))
            for group in groups:
                in_code = None if tallied is None else tallied[group.rows]
                results["earned"][group.rows] = lowerer.earned(group, times[group.rows], in_code)
        if (weights := batch.payment.weights) is not None:
            features = [name for name in self._features if name in batch.payment.features]
            at_birth = np.column_stack(
                [weights, *(batch.payment.features[name] for name in features)]
            )
            places = [world.terms + FEATURES.index(name) for name in features]
            moved = results["moved"][..., [*range(world.terms), *places]]
            results["weights"] = at_birth[:, None] + moved

    def _record(self, unit: Unit, allowance: int, state: Any) -> Progress:
        """The same as `_live`, with each lifetime's history among the results as `records`."""
        length, inner = state or (self.steps, None)
        # A continuation copies the record, which must not take longer than the steps between two.
        copying = len(unit.candidates) * len(unit.lifetimes) * length * COPYING_EFFORT
        progress = self._live(unit, max(allowance, copying), inner, length)
        if progress.arrays is None:
            return progress._replace(state=(length, progress.state))
        longest = int(progress.arrays["steps"].max())
        if longest > length:  # Tests follow episodes that end early, so there were more of them.
            return Progress(0, progress.spent, state=(longest, None))
        return progress

    def _judge_histories(self, results: Arrays) -> None:
        assert self.user_fitness
        for job, history in np.ndenumerate(results["records"]):
            if not results["diverged"][job]:
                results["fitness"][job] = self.user_fitness.of_history(history)

    def history(self, candidate: Floats, purpose: str, lifetime: int) -> Arrays:
        """Live and record one lifetime, here and now."""
        unit = Unit(candidate[None], purpose, range(lifetime, lifetime + 1))
        progress = self._record(unit, CALL_STEPS, None)
        while progress.arrays is None:
            progress = self._record(unit, CALL_STEPS, progress.state)
        history: Arrays = progress.arrays["records"][0, 0]
        return history
