"""The versions of installed packages, by the names under which they are imported."""

import functools
import json
import sys
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from optreward.usercode.journal import State, state_of

NOT_THE_USERS = frozenset({"optreward", *sys.stdlib_module_names})


def version_of(name: str, folders: Sequence[Path]) -> str | None:
    """In the first of these folders that has it, or else wherever this process would find it."""
    for folder in [*folders, *map(Path, sys.path)]:
        if any((folder / name).with_suffix(ending).exists() for ending in ("", ".py")) or any(
            folder.glob(f"{name}.*")
        ):
            found = list(metadata.distributions(name=name, path=[str(folder)]))
            found = found or _providers(folder, state_of(folder)).get(name, [])
            if found:
                return " and ".join(sorted(map(_described, found)))
    return None


@functools.lru_cache(16)
def _providers(folder: Path, state: State | None) -> dict[str, list[metadata.Distribution]]:
    """For those that are imported under another name than their own, as `yaml` is."""
    found: dict[str, list[metadata.Distribution]] = {}
    for distribution in metadata.distributions(path=[str(folder)]):
        listed = distribution.read_text("RECORD") or distribution.read_text("top_level.txt") or ""
        tops = {line.partition("/")[0].partition(".")[0] for line in listed.splitlines()}
        for top in tops:
            found.setdefault(top, []).append(distribution)
    return found


def _described(distribution: metadata.Distribution) -> str:
    """What is installed from a repository keeps its version from one commit to the next."""
    origin = json.loads(distribution.read_text("direct_url.json") or "{}")
    commit = origin.get("vcs_info", {}).get("commit_id")
    return f"{distribution.version} at commit {commit[:12]}" if commit else distribution.version
