"""Messages for code that cannot be compiled or run: the user's line, and the mend."""

import re
import traceback
from collections.abc import Collection
from pathlib import Path

from optreward.compiler.gathering import place
from optreward.core.errors import InputError

_PLAIN = (
    "Compiled code may use numbers, tuples, NumPy arrays, `math`, loops, and your own functions "
    "that do the same."
)
_MENDS = {
    r"(`\w+` cannot be changed)": "{}.",
    r"Unknown attribute '(\w+)' of type (?:Optional\w*\()?(?:Agent|World|Numbers)": "There is no "
    "`{}` there. Is it misspelt, or not declared?",
    r"Cannot resolve setattr: \(.*\)\.(\w+) =": "There is no `{}` there to set. Is it misspelt, or "
    "not declared?",
    r"yield in a closure": "Numba has no generator expressions. Put that one in square brackets.",
    r"Cannot unify .* for '([A-Za-z_]\w*)": "`{}` holds two types of value. Give it one.",
    r"Cannot unify": "An expression gives two types of value. Let it give one.",
    r"Can't unify return type": "It returns different types in different places. Return one.",
    r"Cannot infer the type of variable '(\w+)'": "Start `{}` as an array, as from np.zeros(n).",
    r"(?:Untyped global name|Unknown attribute) '(\w+)'": "Numba cannot use `{}` here. " + _PLAIN,
    r"getitem\((?:Named)?Tuple|getitem\(Literal": "A tuple's items must have one type for a "
    "variable to index it. Write 1.0 for 1, or use an array.",
    r"readonly array": "It changes a constant. Keep what changes in `state`.",
}


def not_compiled(
    title: str, error: Exception, files: Collection[str], way_out: str = ""
) -> InputError:
    """Numba names the innermost line first. `way_out` is for code that it cannot compile at all."""
    text, known = (
        re.sub(r"\x1b\[[\d;]*m", "", str(error)),
        {Path(file).name: file for file in files},
    )
    lines = re.findall(r'File "([^"]+)", line (\d+)| at (.+?) \((\d+)\)', text)
    named = [(Path(found[0] or found[2]).name, int(found[1] or found[3])) for found in lines]
    places = [place(known[file], line) for file, line in named if file in known]
    where = f", at {places[0]}" if places else ""
    mends = (m.format(*found.groups()) for p, m in _MENDS.items() if (found := re.search(p, text)))
    lacking = re.search(r">>> (\w+)\(", text)
    what = f"`{lacking[1]}` on such values" if lacking else "something there"
    mend = next(mends, f"Numba does not support {what}. {_PLAIN}")
    mend += f" {way_out}" if way_out and mend.endswith(_PLAIN) else ""
    return InputError(f"{title} cannot be compiled{where}. {mend}")


def raised(title: str, error: Exception, files: Collection[str]) -> InputError:
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in files]
    where = f" at {place(frames[-1].filename, frames[-1].lineno)}" if frames else ""
    cause = str(error).rstrip(".")
    if isinstance(error, NotImplementedError) and cause.startswith("a simulator needs"):
        return InputError(f"{title} is incomplete: {cause}.")
    return InputError(f"{title} raised {type(error).__name__}{where}: {cause}.")
