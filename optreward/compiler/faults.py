"""Messages for code that cannot be compiled or run: the user's line, and the mend."""

import re
import traceback
from collections.abc import Collection
from pathlib import Path

from optreward.compiler.emitter import REFUSED
from optreward.compiler.gatherer import place
from optreward.compiler.stops import Line
from optreward.core.errors import InputError

_PLAIN = (
    "Compiled code may use numbers, tuples, NumPy arrays, `math`, loops, and your own functions "
    "that do the same."
)
CHANGES_CONSTANT = "It changes a constant. Keep what changes in `state`."
_NO_AXIS = "Numba takes no axis there. Use `a.sum(axis=...)`, or a loop over the rows or columns."
_MENDS = {
    REFUSED + r"(.*)": "{}",
    r"(`\w+` cannot be changed)": "{}.",
    r"Unknown attribute '(\w+)' of type (?:Optional\w*\()?(?:Agent|World|Numbers)": "There is no "
    "`{}` there. Is it misspelt, or not declared?",
    r"Cannot resolve setattr: \(.*\)\.(\w+) =": "There is no `{}` there to set. Is it misspelt, or "
    "not declared?",
    r"compiler re-entrant": "A method cannot call itself. Make it a function outside the class.",
    r"yield in a closure": "Numba has no generator expressions. Put that one in square brackets.",
    r"Cannot unify .* for '([A-Za-z_]\w*)": "`{}` holds two types of value. Give it one.",
    r"Cannot unify": "An expression gives two types of value. Let it give one.",
    r"Can't unify return type": "It returns different types in different places. Return one.",
    r"Type of variable '(\w+)' cannot be determined": "`{}` is read, but never gets a value.",
    r"Cannot infer the type of variable '(\w+)'": "Start `{}` as an array, as from np.zeros(n).",
    r"float16": "Numba has no float16. Use float, or float32.",
    r"Invalid use of \w*Enum class": "An enum cannot be called. Keep the number, and compare it "
    "with the members of an IntEnum.",
    r"Unsupported array index type list": "A list cannot be an index. Put np.array(...) around it.",
    r"unexpected keyword argument 'axis'": _NO_AXIS,
    r">>> (?:array|npy)_\w+\(.*\), (?:Literal\[int|int64)": _NO_AXIS,
    r"unexpected keyword argument '(\w+)'": "Numba takes no `{}=` there. Do that part yourself.",
    r">>> (?:as)?array\((?:list|\w*Tuple)\([\w ]*array": "np.array takes no list of arrays. Write "
    "np.stack([a, b]).",
    r">>> (?:zeros|ones|empty|full)\(list": "A shape cannot be a list. Write a tuple.",
    r">>> tuple\(": "A tuple's length must be fixed. Name its items, as in `row, column = place`.",
    r">>> (?!attempt|[gs]etitem|static_)\w+\((?:.*, )?list\((?:int|float|bool)": "Numba "
    "takes no list there. Put np.array(...) around it.",
    r"(?:Untyped global name|Unknown attribute) '(\w+)'": "Numba cannot use `{}` here. " + _PLAIN,
    r"getitem\((?:Named)?Tuple|getitem\(Literal": "A tuple's items must have one type for a "
    "variable to index it. Write 1.0 for 1, or use an array.",
    r"readonly array": CHANGES_CONSTANT,
}


def _plain(error: Exception) -> str:
    return re.sub(r"\x1b\[[\d;]*m", "", str(error))


def lines_in(error: Exception) -> list[Line]:
    """The lines that an error of Numba's names, the innermost first."""
    lines = re.findall(r'File "([^"]+)", line (\d+)| at (.+?) \((\d+)\)', _plain(error))
    return [(found[0] or found[2], int(found[1] or found[3])) for found in lines]


def not_compiled(
    title: str, error: Exception, files: Collection[str], otherwise: str, way_out: str
) -> InputError:
    """`otherwise` is the place to name if Numba names none in the user's `files`.

    `way_out` is for code that it cannot compile at all.
    """
    known = {Path(file).name: file for file in files}
    named = [(Path(file).name, line) for file, line in lines_in(error)]
    where = next((place(known[file], line) for file, line in named if file in known), otherwise)
    mend = _mend_for(_plain(error))
    if way_out and mend.endswith(_PLAIN):
        mend += f" {way_out}"
    return InputError(f"{title} cannot be compiled, at {where}. {mend}")


def _mend_for(message: str) -> str:
    """What to tell the user, for a message of Numba's."""
    for pattern, mend in _MENDS.items():
        found = re.search(pattern, message)
        if found:
            return mend.format(*found.groups())
    lacking = re.search(r">>> (?!attempt)(\w+)\(", message)  # That one is ours, around all others.
    what = f"`{lacking[1]}` on such values" if lacking else "something there"
    return f"Numba does not support {what}. {_PLAIN}"


def raised(title: str, error: Exception, files: Collection[str], otherwise: str = "") -> InputError:
    """`otherwise` is the place to name if the error arose in none of the user's `files`."""
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in files
    ]
    where = place(frames[-1].filename, frames[-1].lineno) if frames else otherwise
    if where:
        where = f" at {where}"
    cause = str(error).rstrip(".")
    if isinstance(error, NotImplementedError) and cause.startswith("a simulator needs"):
        return InputError(f"{title} is incomplete: {cause}.")
    return InputError(f"{title} raised {type(error).__name__}{where}: {cause}.")
