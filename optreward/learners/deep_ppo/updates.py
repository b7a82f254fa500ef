"""The course of an update, on either device: its rollout's end, its shuffles and minibatches."""

from optreward.engine.cpu.networks.life import SAMPLES, AgentLife, check
from optreward.learners.deep_ppo import rule
from optreward.learners.deep_ppo.mind import PpoMind
from optreward.numerics.kernels import inlined
from optreward.numerics.streams import below, draw
from optreward.simulators.dynamics import TRUNCATED


@inlined
def note_step(life: AgentLife, mind: PpoMind, copy: int, reward: float, status: int) -> None:
    """What a copy's sample will need once all the copies have stepped."""
    mind.normalizer.last_steps[copy].reward = reward
    mind.normalizer.last_steps[copy].status = status
    if status == TRUNCATED:
        for number in range(life.observations.shape[1]):
            mind.last_observations[copy, number] = life.observations[copy, number]


@inlined
def rollout_has_ended(life: AgentLife, mind: PpoMind) -> bool:
    settings = mind.settings[0]
    is_full = mind.progress[0].gathered == settings.n_envs * settings.n_steps
    return bool(is_full or life.clock[0].step == life.schedule.steps)


@inlined
def begin(life: AgentLife, mind: PpoMind, size: int) -> None:
    """With the first so many samples. Those, and one more for each copy, have their values."""
    settings = mind.settings[0]
    progress = mind.progress[0]
    rule.compute_advantages(mind.samples, size, settings)
    for index in range(size):
        mind.order[index] = index
        if mind.ticks[index] < len(life.notes):
            note = life.notes[mind.ticks[index]]
            note.value = mind.samples[index].value
            note.td_error = mind.samples[index].delta
            note.advantage = mind.samples[index].advantage
    progress.gathered = size
    progress.epochs_left = settings.n_epochs if size else 0
    progress.lived = life.clock[0].step / life.schedule.steps


@inlined
def shuffle(life: AgentLife, mind: PpoMind) -> None:
    progress = mind.progress[0]
    order = mind.order
    key = draw(life.clock[0].key, progress.shuffles, SAMPLES)
    progress.shuffles += 1
    for index in range(1, progress.gathered):
        other = below(draw(key, index, 0), index + 1)
        order[index], order[other] = order[other], order[index]


@inlined
def end_of_minibatch(mind: PpoMind) -> int:
    """The next one has the samples in `order` from those that are `used` up to this."""
    progress = mind.progress[0]
    return int(min(progress.used + mind.settings[0].batch_size, progress.gathered))


@inlined
def move_on(life: AgentLife, mind: PpoMind, stops_early: bool) -> None:
    """Once a minibatch has been learned from, or has ended the update."""
    progress = mind.progress[0]
    progress.used = end_of_minibatch(mind)
    for number in range(len(mind.limits)):
        check(life, abs(mind.actor.weights[number]) < rule.MAX_LOG_STD)
    if stops_early:
        progress.epochs_left = 0
    elif progress.used == progress.gathered:
        progress.used = 0
        progress.epochs_left -= 1
    if progress.epochs_left == 0:
        progress.used = 0
        progress.gathered = 0
