"""A run's folder alone never makes us run code.

Every spec passes `check` before any of its code is loaded. If it comes from a run's folder, each
piece of code in it must be named by the user, or be vouched for by the run's seal: the user named
it when making the run, and it lies where it lay then, or its folder has moved unchanged.
"""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from optreward.core.errors import InputError
from optreward.interop.imported_domain import PREFIX
from optreward.processes.outputs import command_line
from optreward.runs import seals
from optreward.runs.records import read_record
from optreward.runs.run import StoredRun
from optreward.spec.named_code import (
    COMMAND,
    FOLDER,
    FUNCTION,
    code_in,
    folder_hash,
    located,
    place_of,
)
from optreward.spec.places import refound

SEAL = "seal"


class StoredSpec(dict[str, Any]):
    """A run's spec, with each file where it is now. It remembers the folder that it came from."""

    def __init__(self, run: StoredRun) -> None:
        super().__init__(refound(run.record["spec"], run.folder))
        self.folder = run.folder


def sealed(spec: Mapping[str, Any]) -> dict[str, Any]:
    """What the record of a new run gains, if its resolved spec names code."""
    code = code_in(spec)
    if not code:
        return {}
    places = {key: place_of(key, value) for key, value in code.items()}
    folders = {key: place.folder for key, place in places.items() if place}
    by_folder = {folder: folder_hash(folder, COMMAND in code) for folder in set(folders.values())}
    hashes = {key: by_folder[folder] for key, folder in folders.items()}
    return {SEAL: {"code": code, "folders": hashes, "proof": seals.seal([spec, code, hashes])}}


def check(source: Any, spec: dict[str, Any], settings: Mapping[str, Any], home: Path) -> Path:
    """Refuse code that only a run's folder names. Gives the folder at which the paths start.

    `spec` is what `source` holds, and `settings` are the user's changes to it, by dotted key.
    """
    run = _run_of(source)
    if run is None:
        return home
    seal = _valid_seal(read_record(run))
    if seal:
        _stay_with_the_trainer(spec, seal["code"], run)
    written = code_in(spec)
    code = {key: located(key, value, home) for key, value in written.items()}
    if FOLDER in code and isinstance(spec.get("trainer"), dict):
        spec["trainer"]["folder"] = code[FOLDER]  # The one that is checked, wherever paths start.
    doubted = {key: code[key] for key in code if not _vouches(seal, key, written[key], code[key])}
    if FOLDER in doubted and _is_folder_known(doubted[FOLDER], settings):
        del doubted[FOLDER]
    if unnamed := {key: value for key, value in doubted.items() if not _is_set(key, settings)}:
        raise _refusal(run, unnamed, bool(seal))
    # The run's folder must not supply a file of the name that the user gave.
    return Path() if doubted else home


def _run_of(source: Any) -> Path | None:
    if isinstance(source, StoredSpec):
        return source.folder
    if isinstance(source, str | os.PathLike) and Path(source).name == "spec.toml":
        folder = Path(source).expanduser().parent
        with suppress(InputError):
            read_record(folder)
            return folder
    return None


def _valid_seal(record: Mapping[str, Any]) -> dict[str, Any] | None:
    seal = record.get(SEAL)
    if not isinstance(seal, dict):
        return None
    content = [record.get("spec"), seal.get("code"), seal.get("folders")]
    with suppress(ValueError):  # We write no NaN.
        return seal if seals.is_sealed(content, seal.get("proof")) else None
    return None


def _vouches(seal: Mapping[str, Any] | None, key: str, written: Any, value: Any) -> bool:
    """`value` is what is `written`, with its absolute path."""
    if seal is None or key not in seal["code"]:
        return False
    # A resolved spec has absolute paths for its files of code, so a relative one is only a word.
    # But an installed module gives way to a file of its name beside the spec.
    is_module = str(written).startswith(PREFIX)
    if value == seal["code"][key] or (written == seal["code"][key] and not is_module):
        return True
    now = place_of(key, value)
    then = place_of(key, seal["code"][key])
    if now is None or then is None or now.name != then.name or seal["folders"][key] is None:
        return False
    return bool(folder_hash(now.folder, COMMAND in seal["code"]) == seal["folders"][key])


def _stay_with_the_trainer(spec: dict[str, Any], then: Mapping[str, Any], run: Path) -> None:
    """A run that has moved alone finds a folder at the same relative path, but not its trainer."""
    trainer = spec.get("trainer")
    if not (FOLDER in then and isinstance(trainer, dict) and Path(then[FOLDER]).is_dir()):
        return
    folder = trainer.get("folder")
    if folder != refound(then[FOLDER], run):
        return
    if COMMAND in then:
        words = [word for word in then[COMMAND] if not Path(word).is_absolute()]
        files = [word for word in words if os.path.isfile(Path(then[FOLDER], word))]  # noqa: PTH113
        left_behind = bool(files) and not any(Path(folder, file).exists() for file in files)
    else:
        left_behind = FUNCTION not in then or trainer.get("function") == then[FUNCTION]
    if left_behind:
        trainer["folder"] = then[FOLDER]


def _is_folder_known(folder: Any, settings: Mapping[str, Any]) -> bool:
    """A user who names a trainer has also named its folder, or the one that they work in."""
    if not isinstance(folder, str) or not (FUNCTION in settings or COMMAND in settings):
        return False
    known = [Path.cwd()]
    if isinstance(function := settings.get(FUNCTION), str):
        known.append(Path(function.rpartition(":")[0]).expanduser().parent)
    return Path(folder) in [path.resolve() for path in known]


def _is_set(key: str, settings: Mapping[str, Any]) -> bool:
    return any(key == name or key.startswith(f"{name}.") for name in settings)


def _refusal(run: Path, code: Mapping[str, Any], is_sealed: bool) -> InputError:
    cause = (
        "It is not the code that the run was made with, or it has moved and changed."
        if is_sealed
        else "The run was not made by you on this machine with this release, or has been edited."
    )
    flags = [word for key, value in code.items() for word in ("--set", _assignment(key, value))]
    return InputError(
        f"The run in {run} names code, which was not run. {cause} If you trust that code, name it "
        f"yourself. Add\n  {command_line(flags)}\nor in Python\n  settings={dict(code)!r}"
    )


def _assignment(key: str, value: Any) -> str:
    """KEY=VALUE for `--set`. It is printed, so it must not hold what steers a terminal."""
    is_word = isinstance(value, str) and value.isprintable()
    name = key if key.isprintable() else ascii(key)
    return f"{name}={value if is_word else json.dumps(value, default=str)}"
