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
    """One reel, from flags [frame, y, x]. The border is wall, so no move leaves the grid."""
    width, now = frames.shape[2], frames.reshape(len(frames), -1)
    before = np.vstack([np.zeros_like(now[:1]), now[:-1]])
    guess, moves = before & np.uint8(~(CREATURE | CALLER) & 255), []
    for flag in (AGENT, CARNIVORE):
        free, sources = (now & flag > 0).ravel(), np.flatnonzero(before & flag)
        own = np.full(len(sources), GONE, np.uint8)
        # Most creatures move in each step, so staying is tried last.
        for move, offset in ((1, -width), (2, width), (3, 1), (4, -1), (0, 0)):
            matched = (own == GONE) & free[sources + offset]
            own[matched], free[sources[matched] + offset] = move, False
            guess.ravel()[sources[matched] + offset] |= flag
        moves.append((sources // now.shape[1], own))
    guess[guess & AGENT > 0] &= ~PLANT & 255
    times, both = map(np.concatenate, zip(*moves, strict=True))
    threes = np.append(both[times.argsort(kind="stable")], [0] * (-len(both) % 3)).reshape(-1, 3)

    flips = guess ^ now
    gaps = np.diff(np.flatnonzero(flips), prepend=-1) - 1
    skips = np.full((gaps // 255 + 1).sum(), 255)
    skips[(gaps // 255 + 1).cumsum() - 1] = gaps % 255
    streams = {"moves": threes @ [1, 6, 36], "gaps": skips, "flips": flips[flips > 0]}
    packed = {name: _text(values) for name, values in streams.items()}
    return {**packed, "counts": np.count_nonzero(flips, axis=1).tolist()}


def _text(values: NDArray[Any]) -> str:
    # These bytes hardly repeat, so looking for matches would only cost bits.
    packer = zlib.compressobj(9, memLevel=9, strategy=zlib.Z_HUFFMAN_ONLY)
    packed = packer.compress(values.astype(np.uint8).tobytes()) + packer.flush()
    return base64.b64encode(packed).decode()
