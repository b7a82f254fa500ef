"""The versions of installed packages, by the names under which they are imported."""

import base64
import csv
import functools
import hashlib
import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from optreward.core.hashes import short_hash
from optreward.usercode.journal import FileState, state_of

NOT_THE_USERS = frozenset({"optreward", *sys.stdlib_module_names})


def version_of(name: str, folders: Sequence[Path]) -> str | None:
    """In the first of these folders that has it, or else wherever this process would find it."""
    for folder in [*folders, *map(Path, sys.path)]:
        if not ((folder / name).exists() or any(folder.glob(f"{name}.*"))):
            continue
        found = list(metadata.distributions(name=name, path=[str(folder)]))
        if not found:
            found = _providers(folder, state_of(folder)).get(name, [])
        if found:
            return " and ".join(sorted(map(_described, found)))
    return None


@functools.lru_cache(16)
def _providers(folder: Path, state: FileState | None) -> dict[str, list[metadata.Distribution]]:
    """By the name that is imported, which for PyYAML is `yaml`. `state` is for the cache."""
    found: dict[str, list[metadata.Distribution]] = {}
    for distribution in metadata.distributions(path=[str(folder)]):
        listed = distribution.read_text("RECORD") or distribution.read_text("top_level.txt") or ""
        tops = {line.partition("/")[0].partition(".")[0] for line in listed.splitlines()}
        for top in tops:
            found.setdefault(top, []).append(distribution)
    return found


def _described(distribution: metadata.Distribution) -> str:
    """What is installed from a repository, or edited where it lies, keeps its version."""
    described = distribution.version
    origin = json.loads(distribution.read_text("direct_url.json") or "{}")
    if commit := origin.get("vcs_info", {}).get("commit_id"):
        described += f" at commit {commit[:12]}"
    if edits := list(_edits(distribution)):
        described += f" with edits to {edits[0][0]} ({short_hash(repr(edits).encode())[:8]})"
    return described


def _edits(distribution: metadata.Distribution) -> Iterator[tuple[str, str]]:
    """Each file that differs from what was installed, with its hash. Only later ones can."""
    rows = [row for row in csv.reader((distribution.read_text("RECORD") or "").splitlines()) if row]
    site = Path(str(distribution.locate_file("")))
    records = [state_of(site / name) for name, *_ in rows if name.endswith(".dist-info/RECORD")]
    installed = max((state.changed for state in records if state), default=None)
    if not installed:
        return
    recorded_hashes = {row[0]: row[1] for row in rows if len(row) > 1}
    for name, recorded in recorded_hashes.items():
        if not recorded.startswith("sha256=") or name.startswith(".."):
            continue
        with suppress(OSError):
            if os.stat(f"{site}/{name}").st_mtime_ns > installed:  # noqa: PTH116 - it is faster
                digest = hashlib.sha256((site / name).read_bytes()).digest()
                found = base64.urlsafe_b64encode(digest).decode().rstrip("=")
                if found != recorded.removeprefix("sha256="):
                    yield name, found
