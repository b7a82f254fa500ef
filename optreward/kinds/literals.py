"""Reading the text of a Python value, such as "dict(net_arch=[64], activation_fn=nn.ReLU)".

Nothing in it is run. A name, with or without dots, is read as its own text.
"""

import ast
from typing import Any

from optreward.core.errors import InputError, quote

MAX_LENGTH = 2000


def read(key: str, text: str) -> Any:
    """`key` is the setting whose value the text is."""
    refused = f"{key} = {quote(text)} is not allowed"
    if len(text) > MAX_LENGTH:
        raise InputError(f"{refused}: it has more than {MAX_LENGTH:,} characters. Write a table.")
    try:
        return _value(ast.parse(text.strip(), mode="eval").body)
    except SyntaxError as error:
        raise InputError(f"{refused}: it is not valid Python ({error.msg}).") from None
    except (RecursionError, MemoryError):
        raise InputError(f"{refused}: it is nested too deeply.") from None
    except ValueError as error:
        raise InputError(f"{refused}: {error}.") from None


def _value(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value=bool() | int() | float() | str() | None):
            return node.value
        case ast.UnaryOp(op=ast.USub() | ast.UAdd(), operand=ast.Constant(value=int() | float())):
            return ast.literal_eval(node)
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_value(item) for item in items]
        case ast.Name(id=name):
            return name
        case ast.Attribute(value=ast.Name() | ast.Attribute() as owner, attr=name):
            return f"{_value(owner)}.{name}"
        case ast.Call(func=ast.Name(id="dict"), args=[], keywords=keywords):
            return _table([word.arg for word in keywords], [word.value for word in keywords])
        case ast.Dict(keys=keys, values=values):
            return _table([key and _value(key) for key in keys], values)
    raise ValueError(f"{quote(ast.unparse(node))} would have to be run, so write out its value")


def _table(keys: list[Any], values: list[ast.expr]) -> dict[str, Any]:
    if not all(isinstance(key, str) for key in keys) or len(set(keys)) < len(keys):
        raise ValueError("each entry of a dict needs a name, and one of its own")
    return dict(zip(keys, map(_value, values), strict=True))
