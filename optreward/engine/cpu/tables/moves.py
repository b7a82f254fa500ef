"""One step of a pack: make its draws, take its actions, and move along the edges."""

from optreward.engine import draws
from optreward.engine.cpu.tables.lanes import Lifetimes, Pack
from optreward.engine.draws import StepDraws
from optreward.engine.packed_tables import EDGE, UNTIL
from optreward.numerics.kernels import inlined
from optreward.numerics.streams import draw
from optreward.numerics.vectors import (
    WIDTH,
    Vector,
    gather_rows,
    increment,
    lanes_of,
    load,
    splat,
    store,
)

_STATE_ROW_KIND = 0, 0, 0  # as many numbers as are read of an edge


@inlined
def share_lifetime(pack: Pack, first_lane: int, last_lane: int) -> bool:
    """Whether these lanes, and so all those between them, live the same lifetime."""
    return bool(pack.key[first_lane] == pack.key[last_lane])


@inlined
def draws_of(lives: Lifetimes, group: int, tick: int) -> StepDraws:
    """A group's draws for the step of a tick."""
    pack = lives.pack
    if share_lifetime(pack, group, group + WIDTH - 1):
        one = draws.split(draw(pack.key[group], tick, draws.STEP), lives.tables)
        return StepDraws(
            explore_draw=splat(one.explore_draw),
            random_action=splat(one.random_action),
            outcome_draw=splat(one.outcome_draw),
            band=splat(one.band),
        )
    each: StepDraws = draws.split(draw(load(pack.key, group), tick, draws.STEP), lives.tables)
    return each


@inlined
def act_in_band(pack: Pack, group: int, action: Vector, band: Vector) -> None:
    """All that `act` needs to do where the edges are banded."""
    store(pack.entry, group, load(pack.row, group) + action)
    first_edge = load(pack.state, group) + load(pack.phase_start, group) + band
    store(pack.edge, group, first_edge + action * EDGE)


@inlined
def act(pack: Pack, group: int, action: Vector, step_draws: StepDraws) -> None:
    """Note a group's actions, for the next `move`."""
    act_in_band(pack, group, action, step_draws.band)
    store(pack.outcome_draw, group, step_draws.outcome_draw)


@inlined
def follow_edges(lives: Lifetimes, group: int) -> bool:
    """Take a group along the edges in `pack.edge`. True if that ended a return."""
    pack = lives.pack
    state, row, kind = gather_rows(lives.tables.edges, pack.edge, group, _STATE_ROW_KIND)
    store(pack.state, group, state)
    store(pack.row, group, row + load(pack.row_0, group))
    store(pack.kind, group, kind + load(pack.kind_0, group))
    return bool(lanes_of(row == 0))


@inlined
def is_banded(lives: Lifetimes) -> bool:
    return len(lives.tables.first) == 0


@inlined
def move(lives: Lifetimes) -> bool:
    """Take every lane along the edge of its action and its draw. True if that ended a return."""
    pack = lives.pack
    tables = lives.tables
    if not is_banded(lives):
        for lane in range(pack.used):
            edge = tables.first[pack.edge[lane] // EDGE]
            while pack.outcome_draw[lane] >= tables.edges[edge + UNTIL]:
                edge += EDGE
            pack.edge[lane] = edge
    has_ended = False
    for group in range(0, pack.used, WIDTH):
        has_ended |= follow_edges(lives, group)
    return has_ended


@inlined
def tally(lives: Lifetimes, group: int) -> None:
    """Count the outcomes of a group's last moves."""
    increment(lives.tally, lives.pack.kind, group)
