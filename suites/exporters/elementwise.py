"""The elementwise functions and operators of the array API standard, each swept over kinds of values.

A program is traced on ordinary values, so that it meets the awkward ones only as a model.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from onnx_conformance.cases.scripts import Script

from .spellings import portable
from .writing import inputs

FLOATS = ("float32", "float64", "float16")
SIGNED = ("int64", "int32", "int8")
INTEGERS = (*SIGNED, "uint8")
NUMBERS = (*FLOATS, *INTEGERS)
BOOL = ("bool",)

REQUIREMENTS = {
    "ordinary": "The model gives the framework's answers on ordinary values.",
    "negative": "Every pairing of signs gives the framework's answer.",
    "ties": "Halves and equal operands are settled as the framework settles them.",
    "tiny": "Tiny values keep their digits.",
    "large": "Large values do not overflow on the way to a finite answer.",
    "special": "Infinities, NaN and the sign of zero are told apart.",
    "wide": "Integers beyond a float's significand keep every bit.",
}
_SHAPE = "3, 4"


@dataclass(frozen=True)
class _Family:
    names: str
    types: tuple[str, ...]
    domains: tuple[tuple[float, float], ...]
    """The range of each operand's ordinary values."""
    kinds: str = ""
    """The other kinds of values that it is given. Those with a star are in core."""


_ANY, _POSITIVE, _UNIT, _BITS = (-4, 4), (0.5, 6), (-0.9, 0.9), (0, 100)
_FAMILIES = (
    _Family("abs negative sign", NUMBERS, (_ANY,), "negative tiny ties wide*"),
    _Family("positive __neg__ __pos__ __abs__", NUMBERS, (_ANY,), "negative wide"),
    _Family("square", NUMBERS, (_ANY,), "negative tiny"),
    _Family("ceil floor round trunc", FLOATS, (_ANY,), "ties* tiny large"),
    _Family("asinh atan sin tanh", FLOATS, (_ANY,), "tiny* large"),
    _Family("expm1 sinh", FLOATS, (_ANY,), "tiny*"),
    _Family("asin atanh log1p tan", FLOATS, (_UNIT,), "tiny*"),
    _Family("acos", FLOATS, (_UNIT,), "tiny"),
    _Family("cos cosh exp", FLOATS, (_ANY,), "tiny"),
    _Family("acosh", FLOATS, ((1.5, 9),), "large"),
    _Family("log log2 log10 sqrt reciprocal", FLOATS, (_POSITIVE,), "tiny large"),
    _Family("conj real", FLOATS[:2], (_ANY,)),
    _Family("isfinite isinf isnan signbit", FLOATS, (_ANY,), "special*"),
    _Family("logical_not", BOOL, (_ANY,)),
    _Family("bitwise_invert __invert__", INTEGERS, (_BITS,), "negative wide"),
    _Family("add subtract", NUMBERS, (_ANY, _ANY), "negative tiny wide*"),
    _Family("multiply __add__ __sub__ __mul__", NUMBERS, (_ANY, _ANY), "negative tiny wide"),
    _Family("divide __truediv__", FLOATS, (_ANY, _POSITIVE), "negative tiny"),
    _Family("floor_divide remainder __floordiv__ __mod__", NUMBERS, ((0, 9), (1, 5)), "negative* ties wide*"),
    _Family("pow __pow__", (*FLOATS, *SIGNED[:2]), (_POSITIVE, (0, 4)), "negative"),
    _Family("atan2", FLOATS, (_ANY, _ANY), "negative* ties tiny large"),
    _Family("hypot logaddexp", FLOATS, (_ANY, _ANY), "negative ties tiny large*"),
    _Family("copysign nextafter", FLOATS, (_ANY, _ANY), "negative ties"),
    _Family("maximum minimum equal less", NUMBERS, (_ANY, _ANY), "negative ties* tiny wide*"),
    _Family("not_equal greater greater_equal less_equal", NUMBERS, (_ANY, _ANY), "negative ties* tiny wide"),
    _Family("__eq__ __ne__ __lt__ __le__ __gt__ __ge__", NUMBERS, (_ANY, _ANY), "ties wide"),
    _Family("logical_and logical_or logical_xor", BOOL, (_ANY, _ANY)),
    _Family("bitwise_and bitwise_or bitwise_xor", INTEGERS, (_BITS, _BITS), "negative wide"),
    _Family("__and__ __or__ __xor__", (*INTEGERS, *BOOL), (_BITS, _BITS), "negative wide"),
    _Family("bitwise_left_shift bitwise_right_shift", INTEGERS, ((0, 15), (0, 4)), "negative* wide"),
    _Family("__lshift__ __rshift__", INTEGERS, ((0, 15), (0, 4)), "negative wide"),
)
_OPERATORS = {
    **{"neg": "-x", "pos": "+x", "abs": "abs(x)", "invert": "~x"},
    **{"add": "x + y", "sub": "x - y", "mul": "x * y", "truediv": "x / y", "floordiv": "x // y"},
    **{"mod": "x % y", "pow": "x ** y", "and": "x & y", "or": "x | y", "xor": "x ^ y"},
    **{"lshift": "x << y", "rshift": "x >> y", "eq": "x == y", "ne": "x != y"},
    **{"lt": "x < y", "le": "x <= y", "gt": "x > y", "ge": "x >= y"},
}
_IN_FLOAT64_CORE = "acos acosh asin asinh atan atanh cos cosh exp log log2 sin sinh sqrt tan tanh atan2"
_SMOKE = {"abs", "add", "exp", "less", "logical_not", "multiply", "remainder", "round", "sqrt", "subtract"}


def _wide(type_name: str) -> list[str] | None:
    """Odd neighbours that a float cannot tell apart, small enough to be multiplied by 7."""
    if power := {"int64": 55, "int32": 26}.get(type_name):
        return [f"2**{power} + 1", f"2**{power} + 3", f"-(2**{power}) - 1", f"2**{power} - 1"]
    return None


def _values(name: str, kind: str, type_name: str, family: _Family) -> list[str] | None:
    """Each operand's values, or None if the type has none of that kind."""
    is_float, is_count = type_name in FLOATS, "shift" in name or "pow" in name
    signs = [1] if family.domains[0][0] > 0 else [1, -1]
    second: list[object]
    if kind == "negative" and type_name in (*FLOATS, *SIGNED):
        first: list[object] = [3, -3, 3, -3, 0, 0, 7, -7, 1, -1, 6, -6]
        second = (
            [2, 2, 1, 1, 3, 1, 0, 2, 3, 3, 2, 3] if is_count else [2, 2, -2, -2, 1, -1, -3, 3, -4, 4, -3, 3]
        )
    elif kind == "ties" and is_float:
        first = [0.5, -0.5, 1.5, -1.5, 2.5, -2.5, 3.5, 0, 4.5, 1, -2, 3]
        second = [0.5, -0.5, 1.5, 1.5, -2.5, -2.5, 0.5, 1, 1.5, 1, -2, 2]
    elif kind == "tiny" and type_name in FLOATS[:2]:
        first = [sign * size for size in (1e-10, 3e-10, 7e-11) for sign in signs]
        second = [2e-10, 1e-10, -3e-10, 5e-11, 7e-11]
    elif kind == "large" and type_name in FLOATS[:2]:
        sizes = (150.5, 1000.25, 9e4) if name == "sin" else (150.5, 1000.25, 3e9, 1e25)
        first, second = [sign * size for size in sizes for sign in signs], [149, -990, 2e9, 1e25, 200]
    elif kind == "special" and is_float:
        first, second = ["np.inf", "-np.inf", *["np.nan"] * (name != "signbit"), "-0.0", 0, 1, -1], []
    elif kind == "wide" and (wide := _wide(type_name)):
        is_arithmetic = is_count or any(part in name for part in ("mul", "div", "mod", "remainder"))
        first = [*wide]
        second = [1, 2, 3] if is_count else [7, -3, 2] if is_arithmetic else [wide[1], wide[0], wide[2]]
    else:
        return None
    return [", ".join(map(str, values)) for values in (first, second)][: len(family.domains)]


def _expression(name: str, arity: int) -> str:
    return _OPERATORS[name.strip("_")] if name.startswith("_") else f"xp.{name}({', '.join('xy'[:arity])})"


def _profile(name: str, kind: str, type_name: str, family: _Family) -> str:
    is_lead = type_name == family.types[0]
    if kind == "ordinary":
        if is_lead and not name.startswith("_"):
            return "smoke" if name in _SMOKE else "core"
        return "core" if type_name == "float64" and name in _IN_FLOAT64_CORE.split() else "full"
    return "core" if f"{kind}*" in family.kinds.split() and (is_lead or type_name == "int64") else "full"


def _entries(name: str, family: _Family) -> Iterator[Script]:
    arity = len(family.domains)
    parameters, body = ", ".join("xy"[:arity]), f"return {_expression(name, arity)}"
    for type_name in family.types:
        least = 0 if type_name == "uint8" else -100
        ranges = [(max(low, least), high) for low, high in family.domains]
        if type_name == "uint8" and name.strip("_") in ("subtract", "sub"):
            ranges = [(9, 99), (0, 9)]  # ONNX leaves overflow open.
        elif type_name == "uint8" and name.strip("_") in ("negative", "neg"):
            continue
        draws = (
            f"flags({_SHAPE})" if type_name == "bool" else f"uniform({a}, {b}, {_SHAPE})" for a, b in ranges
        )
        ordinary = ", ".join(draws)
        for kind in ("ordinary", *family.kinds.replace("*", "").split()):
            if kind == "ordinary":
                data = inputs(ordinary)
            elif values := _values(name, kind, type_name, family):
                data = inputs(ordinary, ", ".join(f"given([{text}], {_SHAPE})" for text in values))
            else:
                continue
            sources = portable(parameters, body, data + "is_exact = True\n" * (name == "nextafter"))
            profile = _profile(name, kind, type_name, family)
            yield Script(f"{name}/values:{kind}", REQUIREMENTS[kind], sources, type_name, profile)


def _scalars() -> Iterator[Script]:
    """Constants at and beside the ones that an optimizer may drop."""
    near = {
        "add": "1e-09 1e-20 0.0",
        "sub": "1e-09 0.0",
        "mul": "1.000008 1.0 1e-09",
        "truediv": "1.000008 3.0",
    }
    near |= {"pow": "2.0 0.5 1.000008", "mod": "-2.0", "floordiv": "-2.0"}
    for operator, scalars in near.items():
        low = 0.5 if operator == "pow" else -4
        sets = [f"uniform({low}, 4, {_SHAPE})", f"uniform(1e-12, 1e-10, {_SHAPE})"]
        for index, scalar in enumerate(scalars.split()):
            for type_name in FLOATS[:2]:
                body = f"return {_OPERATORS[operator].replace('y', scalar)}"
                yield Script(
                    f"__{operator}__/scalar:{scalar}",
                    "A Python scalar keeps its value, however close it is to one that changes nothing.",
                    portable("x", body, inputs(*sets)),
                    type_name,
                    "core" if index == 0 and type_name == "float32" else "full",
                )


def elementwise() -> Iterator[Script]:
    for family in _FAMILIES:
        for name in family.names.split():
            yield from _entries(name, family)
    yield from _scalars()
