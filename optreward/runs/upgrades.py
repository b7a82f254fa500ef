"""Which stored results a later release may still use."""

from typing import Any

RESULTS = 3
"""The version of results. Raise it when a change alters the numbers that some seed gives."""

SAME_LIFETIMES = 1
"""The version since which lifetimes have given the same, so that they can be lived again.

A mend may have changed a few, so one that is lived again is compared with what its run stored.
"""

KEY = "version of results"

_FIRST_KERNELS = ("23b50399da31aad1", "1481bfa9c41a857a")  # the tabular ones, and the ecology's


def has_same_lifetimes(identity: dict[str, Any]) -> bool:
    return identity.get(KEY) in range(SAME_LIFETIMES, RESULTS + 1)


def upgraded(record: dict[str, Any]) -> dict[str, Any]:
    """The first release named its results by a hash of its kernels' source.

    They are those of version 1, unless it dealt environments of unequal weight.
    """
    identity = record["identity"]
    if not isinstance(identity, dict) or identity.get("kernel version") not in _FIRST_KERNELS:
        return record
    weights = [each["weight"] for each in record.get("environments", ())]
    still_right = not weights or min(weights) >= max(weights) * (1 - 1e-12)
    kept = {key: value for key, value in identity.items() if key != "kernel version"}
    return {**record, "identity": {**kept, KEY: int(still_right)}}
