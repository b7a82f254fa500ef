"""A world's frames, packed small. templates/replay.js unpacks them.

Frames come in reels that unpack alone, and each frame is told by how it differs from the last:

1. `moves`: for each agent in reading order, and then each carnivore: 0 stays, 1 to 4 go N, S, E
   or W, and 5 is gone. Three moves make a byte, in base 6. Frames do not say who is who, so any
   matching will do. A plant under an agent is taken to be eaten.
2. `gaps` and `flips`: the cells that still differ, and the flags to flip there. A gap is the cells
   skipped; 255 skips 255 and goes on. `counts` has the number of such cells in each frame.
"""

import base64
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from optreward.ecology.layout import AGENT, CALLER, CARNIVORE, CREATURE, PLANT

REEL = 250  # frames
REEL_CELLS = 1 << 23  # Large worlds have shorter reels.
GONE = 5

Flags = NDArray[np.uint8]


def reel_length(cells: int) -> int:
    return min(REEL, max(1, REEL_CELLS // cells))


def pack(frames: Flags) -> dict[str, Any]:
    """One reel, from flags [frame, y, x]."""
    now = frames.reshape(len(frames), -1)
    before = np.vstack([np.zeros_like(now[:1]), now[:-1]])
    moves, guess = _moves(before, now, width=frames.shape[2])
    padded = np.append(moves, [0] * (-len(moves) % 3))
    flips = guess ^ now
    return {
        "moves": _text(padded.reshape(-1, 3) @ [1, 6, 36]),
        "gaps": _text(_gaps(np.flatnonzero(flips))),
        "flips": _text(flips[flips > 0]),
        "counts": np.count_nonzero(flips, axis=1).tolist(),
    }


def _moves(before: Flags, now: Flags, width: int) -> tuple[Flags, Flags]:
    """Each creature's move, frame by frame, and the flags [frame, cell] that those moves give.

    The border is wall, so no move leaves the grid.
    """
    guess = before & np.uint8(~(CREATURE | CALLER) & 255)
    # Most creatures move in each step, so staying is tried last.
    offsets = {1: -width, 2: width, 3: 1, 4: -1, 0: 0}
    frames = []
    moves = []
    for species in (AGENT, CARNIVORE):
        sources = np.flatnonzero(before & species)
        unclaimed = (now & species > 0).ravel()
        chosen = np.full(len(sources), GONE, np.uint8)
        for move, offset in offsets.items():
            matched = (chosen == GONE) & unclaimed[sources + offset]
            targets = sources[matched] + offset
            chosen[matched] = move
            unclaimed[targets] = False
            guess.ravel()[targets] |= species
        frames.append(sources // now.shape[1])
        moves.append(chosen)
    guess[guess & AGENT > 0] &= ~PLANT & 255
    by_frame = np.concatenate(frames).argsort(kind="stable")
    return np.concatenate(moves)[by_frame], guess


def _gaps(cells: NDArray[np.intp]) -> NDArray[np.intp]:
    """The cells skipped before each of these, with a 255 for each whole 255 of them."""
    skipped = np.diff(cells, prepend=-1) - 1
    lengths = skipped // 255 + 1
    gaps = np.full(lengths.sum(), 255)
    gaps[lengths.cumsum() - 1] = skipped % 255
    return gaps


def _text(values: NDArray[Any]) -> str:
    # These bytes hardly repeat, so looking for matches would only cost bits.
    packer = zlib.compressobj(9, memLevel=9, strategy=zlib.Z_HUFFMAN_ONLY)
    packed = packer.compress(values.astype(np.uint8).tobytes()) + packer.flush()
    return base64.b64encode(packed).decode()
