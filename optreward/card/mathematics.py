"""The functions of the system's library that users' code may call, from NVIDIA's in their place.

Those may round the last bit another way. The commonest, such as `sin`, never come here, since
`compiler/substitutes.py` puts portable ones in their place.
"""

import re
from pathlib import Path

from optreward.core.errors import InputError

_SAME_NAMES = """
acos acosh asin asinh atan atan2 atanh cbrt cos cosh erf erfc exp exp2 expm1 fmod hypot ldexp lgamma
log log10 log1p log2 nextafter pow powi sin sinh tan tanh tgamma
"""
_NAMES = {name: name for name in _SAME_NAMES.split()} | {"gamma": "tgamma"}
_INSTRUCTIONS = "ceil", "copysign", "fabs", "floor", "rint", "sqrt", "trunc"
"""These are exact, and a card has an instruction for each."""
_DECLARED = re.compile(
    r"^declare[^@\n]* (double|float) @((?:llvm\.|numba_)?(\w+)[\w.]*)\(([^()]*)\).*$", re.MULTILINE
)
_REMAINDER = re.compile(r"= frem (double|float) ([^,\n]+), ([^,\n]+)")

_EXACT_REMAINDERS = """
declare double @__nv_fmod(double, double)
declare float @__nv_fmodf(float, float)
"""


def redirected(text: str) -> str:
    """A module that calls NVIDIA's functions. LLVM's own remainder is not exact on a card."""
    declarations = dict.fromkeys(_EXACT_REMAINDERS.strip().splitlines())
    for match in list(_DECLARED.finditer(text)):
        kind, whole_name, name, parameters = match.groups()
        name = name if name in _NAMES else name.removesuffix("f")
        if name in _NAMES or name in _INSTRUCTIONS:
            theirs = _theirs(name, kind)
            kinds = ", ".join(parameter.split()[0] for parameter in parameters.split(","))
            declarations[f"declare {kind} @{theirs}({kinds})"] = None
            text = text.replace(match[0], "").replace(f"@{whole_name}(", f"@{theirs}(")

    def as_call(match: re.Match[str]) -> str:
        kind, first, second = match.groups()
        return f"= call {kind} @{_theirs('fmod', kind)}({kind} {first}, {kind} {second})"

    return "\n".join([_REMAINDER.sub(as_call, text), *declarations])


def _theirs(name: str, kind: str) -> str:
    if name in _INSTRUCTIONS:
        return f"llvm.{name}.{'f32' if kind == 'float' else 'f64'}"
    return f"__nv_{_NAMES[name]}{'f' if kind == 'float' else ''}"


def library() -> bytes:
    """NVIDIA's libdevice."""
    try:
        from cuda.pathfinder import find_bitcode_lib

        return Path(find_bitcode_lib("device")).read_bytes()
    except (ImportError, RuntimeError):
        raise InputError(
            "--device cuda needs NVIDIA's library of mathematics, which was not found. Install it "
            "with: pip install 'optreward[cuda]'"
        ) from None
