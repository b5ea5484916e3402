"""A fault in plain words: what happens and when, how bad that is, and what there is to do."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from onnx_conformance.analysis import special
from onnx_conformance.analysis.faults import Fault
from onnx_conformance.analysis.triggers import SCENARIO, TYPE, VERSION, Trigger, opsets_of
from onnx_conformance.results.verdicts import Stage, Status
from onnx_conformance.spec.schemas import versions_named
from onnx_conformance.spec.types import in_type_order
from onnx_conformance.texts import listed

_HAPPENS = {
    Status.WRONG: "Gives a wrong answer",
    Status.IMPRECISE: "Gives an imprecise answer",
    Status.UNSUPPORTED: "Refuses it",
    Status.ERROR: "Fails with an error",
    Status.CRASH: "Crashes",
    Status.TIMEOUT: "Runs out of time",
    Status.HARNESS_ERROR: "Could not be tested",
}
_WRONG_AT = {
    Stage.VALIDITY: "Writes an invalid model",
    Stage.SIGNATURE: "Changes the model's inputs or outputs",
    Stage.TRAINING_INFO: "Loses or changes training_info",
}
_TO_DO = {
    Status.WRONG: "Correct {}",
    Status.IMPRECISE: "Compute {} more precisely",
    Status.UNSUPPORTED: "Support {}",
    Status.ERROR: "Fix the error in {}",
    Status.CRASH: "Fix the crash in {}",
    Status.TIMEOUT: "Speed up {}",
}
_TO_DO_AT = {Stage.VALIDITY: "Keep {} valid", Stage.SIGNATURE: "Keep the inputs and outputs of {}"}
_GRAVITY = {
    Status.WRONG: "Silent",
    Status.IMPRECISE: "Close to the right answer",
    Status.UNSUPPORTED: "The model does not run",
    Status.ERROR: "The model does not run",
    Status.CRASH: "The process dies",
    Status.TIMEOUT: "The model does not finish",
}
_SAID = {("const", "yes"): "with constant inputs", ("const", "no"): "with inputs that are fed at run time"}
_NAMED = 8


def sentence(fault: Fault, rule: str = "") -> str:
    """`rule` is the requirement of its example, which says more than a scenario's name."""
    status, trigger = fault.status, fault.trigger
    happens = _WRONG_AT.get(fault.symptom.stage) if status is Status.WRONG and fault.symptom.stage else None
    happens = happens or _HAPPENS[status]
    if status is Status.HARNESS_ERROR:
        return f"{happens}, through no fault of its own."
    if trigger and status is Status.UNSUPPORTED and trigger.names == (TYPE,):
        return f"Refuses {listed(in_type_order(name for (name,) in trigger.values), 'and', _NAMED)}."
    if trigger and not trigger.names:
        return (
            "Refuses every case."
            if status is Status.UNSUPPORTED
            else f"{happens} in every case that it takes."
        )
    if rule and len(fault.scenarios) == 1 and _needs_its_rule(fault):
        when = _when(fault.operator, _without_scenario(trigger)) if trigger else ""
        where = "with other nodes" * fault.is_beside
        tests = f"in {'' if trigger else 'some '}tests of the rule “{rule}”"
        return " ".join(filter(None, [happens, where, when])) + ("," if where or when else "") + f" {tests}"
    return f"{happens} {circumstances(fault)}."


def _needs_its_rule(fault: Fault) -> bool:
    """A type, an opset and an attribute speak for themselves. The suite's own names for things do not."""
    if fault.trigger is None:
        return fault.is_scored and not (fault.special or fault.is_of_models)
    attributes = {name for schema in versions_named(fault.operator) for name in schema.attributes}
    return not set(fault.trigger.names) <= {TYPE, VERSION, *attributes}


def circumstances(fault: Fault) -> str:
    if fault.trigger:
        return _when(fault.operator, fault.trigger)
    if fault.is_of_models:
        forms = listed([_quoted(name) for name in fault.scenarios], "and", 3)
        where = "at no known node of real models" if fault.is_beside else "in real models"
        return f"{where}, in the form{'s' * bool(fault.scenarios[1:])} {forms}"
    if fault.special:
        return f"on data with {special.in_words(fault.special)}"
    if not fault.is_scored:
        return (
            "where the specification allows that"
            if fault.status is Status.UNSUPPORTED
            else "in cases that are not scored"
        )
    return f"in some cases of {listed([_quoted(name) for name in fault.scenarios], 'and', 3)}"


def _without_scenario(trigger: Trigger) -> Trigger:
    if SCENARIO not in trigger.names:
        return trigger
    return Trigger(trigger.names[:-1], tuple(values[:-1] for values in trigger.values))


@cache
def _when(operator: str, trigger: Trigger) -> str:
    if len(trigger.names) < 2:
        return "".join(
            _phrase(operator, name, [value for (value,) in trigger.values]) for name in trigger.names
        )
    firsts = defaultdict(list)
    for first, second in trigger.values:
        firsts[second].append(first)
    seconds = defaultdict(list)
    for second, own in firsts.items():
        seconds[tuple(sorted(own))].append(second)
    one, other = trigger.names
    pairs = [
        f"{_phrase(operator, one, own)} {_phrase(operator, other, theirs)}" for own, theirs in seconds.items()
    ]
    return ", and ".join(pair.replace(" when ", " and ") for pair in pairs[:3]) + ", and more" * bool(
        pairs[3:]
    )


def _phrase(operator: str, name: str, values: Sequence[str]) -> str:
    if name == TYPE:
        return f"in {listed(in_type_order(values), 'and', _NAMED)}"
    if name == VERSION:
        return at_opsets(operator, [int(value) for value in values])
    if name == SCENARIO:
        return f"in the scenario {_quoted(values[0])}"
    if len(values) == 1 and (name, values[0]) in _SAID:
        return _SAID[name, values[0]]
    return f"when {name} is {listed(sorted(values), 'or', _NAMED)}"


def at_opsets(operator: str, versions: Sequence[int]) -> str:
    stretches = [
        f"{first} onwards" if last is None else str(first) if first == last else f"{first}–{last}"
        for first, last in opsets_of(operator, versions)
    ]
    is_one = len(stretches) == 1 and "–" not in stretches[0]
    return f"at opset{'' if is_one else 's'} {listed(stretches, 'and', _NAMED)}"


def _quoted(scenario: str) -> str:
    return f"“{scenario.replace('_', ' ')}”"


def gravity(fault: Fault) -> str:
    """How bad it is."""
    if fault.status is Status.HARNESS_ERROR or not fault.is_scored:
        return "Outside the score"
    if fault.special:
        return "Only on special data"
    if fault.status is Status.WRONG and fault.symptom.stage in _WRONG_AT:
        return "Silent until the model is used"
    reach = (
        ""
        if fault.is_beside or fault.stops
        else ", with types and attributes that real models use" * fault.is_in_use
    )
    return _GRAVITY[fault.status] + ", on ordinary data" * fault.is_on_ordinary_data + reach


def task(fault: Fault, type_name: str) -> str:
    """What would mend a case of the fault that is in this type. Faults of several operators may have one task."""
    if fault.special:
        return f"Handle {special.in_words(fault.special, 'and')}"
    if fault.trigger and fault.trigger.names == (TYPE,) and fault.status is Status.UNSUPPORTED:
        return f"Support {type_name}"
    to_do = (
        _TO_DO_AT.get(fault.symptom.stage) if fault.status is Status.WRONG and fault.symptom.stage else None
    )
    to_do = to_do or _TO_DO[fault.status]
    if fault.is_of_models:
        return to_do.format("whole models" if fault.is_beside else f"{fault.operator} as real models have it")
    return f"{to_do.format(fault.operator)} {circumstances(fault)}".strip()
