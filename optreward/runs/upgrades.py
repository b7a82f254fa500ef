"""Versions of results, which say what a later release may still do with a stored run.

Any run opens. `other_versions.py` says which can be resumed or extended.
"""

from typing import Any

RESULTS = 4
"""The version of results. Raise it when a change alters the numbers that some seed gives."""

SAME_LIFETIMES = 1
"""The version since which lifetimes have given the same, so that they can be lived again.

A mend may have changed a few, so one that is lived again is compared with what its run stored.
"""

SAME_WORLDS = 4
"""The version since which the ecology's worlds have gone the same way."""

KEY = "version of results"


def has_same_lifetimes(identity: dict[str, Any]) -> bool:
    return identity.get(KEY) in range(SAME_LIFETIMES, RESULTS + 1)


def has_same_worlds(identity: dict[str, Any]) -> bool:
    return identity.get(KEY) in range(SAME_WORLDS, RESULTS + 1)


def with_version(record: dict[str, Any]) -> dict[str, Any]:
    """The first release stored a hash of its kernels in place of a version.

    Its results are those of version 1, unless it dealt environments of unequal weight.
    """
    identity = record["identity"]
    if "kernel version" not in identity:
        return record
    weights = [environment["weight"] for environment in record.get("environments", ())]
    are_equal = not weights or min(weights) >= max(weights) * (1 - 1e-12)
    return {**record, "identity": {**identity, KEY: 1 if are_equal else 0}}
