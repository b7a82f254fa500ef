"""The proof that a run's record was written by this user, on this machine.

A seal is a keyed hash. Its key stays in the user's own state folder, so nobody else can make one,
and it fits no other content than that for which it was made.
"""

import functools
import hmac
import json
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import filelock
import platformdirs

from optreward.runs.files import as_json

KEY_BYTES = 32
LOCK_SECONDS = 10


def seal(content: Any) -> str:
    """The seal of anything that JSON can hold. Without a stored key, it lasts for this process."""
    return _keyed_hash(_stored_key() or _new_key() or _process_key(), content)


def is_sealed(content: Any, claimed: Any) -> bool:
    if not (isinstance(claimed, str) and claimed.isascii()):
        return False
    keys = filter(None, (_stored_key(), _process_key()))
    return any(hmac.compare_digest(_keyed_hash(key, content), claimed) for key in keys)


def _keyed_hash(key: bytes, content: Any) -> str:
    stored = json.loads(as_json(content))  # The same before it is written and after it is read.
    return hmac.digest(key, json.dumps(stored, sort_keys=True).encode(), "sha256").hex()


def _key_file() -> Path | None:
    """Where the key is kept. None without a home, lest the working folder supply the key."""
    with suppress(KeyError, RuntimeError):
        folder = Path(os.environ.get("OPTREWARD_STATE") or platformdirs.user_state_dir("optreward"))
        return folder / "key" if folder.is_absolute() else None
    return None


def _stored_key() -> bytes | None:
    path = _key_file()
    if path is None:
        return None
    try:
        key = path.read_bytes()
    except OSError:
        return None
    return key if len(key) == KEY_BYTES else None


def _new_key() -> bytes | None:
    """Make and store a key. Processes that start together all end up with the same one."""
    path = _key_file()
    if path is None:
        return None
    with suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with filelock.FileLock(path.with_suffix(".lock"), LOCK_SECONDS):
            if _stored_key() is None:
                _write_private(path, secrets.token_bytes(KEY_BYTES))
    return _stored_key()


def _write_private(path: Path, content: bytes) -> None:
    descriptor, name = tempfile.mkstemp(dir=path.parent)  # Only its owner can read it.
    try:
        with open(descriptor, "wb") as file:  # noqa: PTH123
            file.write(content)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)


@functools.cache
def _process_key() -> bytes:
    return secrets.token_bytes(KEY_BYTES)
