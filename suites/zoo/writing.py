"""Having the zoo's models written: each export by its exporter, and the other forms from that by the usual tools."""

from __future__ import annotations

import atexit
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import onnx

from onnx_conformance.errors import StartError
from onnx_conformance.judging.exported_models import feeds_for
from onnx_conformance.spec.nesting import nodes_of, subgraphs
from onnx_conformance.workers.environments import prepare
from onnx_conformance.workers.runners import Runner, resolve
from onnx_conformance.workers.worker import Reply, Worker

from . import store
from .recipes import EXPORTED, FORMS, Model
from .scripts import PROGRAMS, code_of_tool, script

SECONDS = 900
"""For one step, on a busy machine."""
_LIBRARIES = Path(__file__).with_name("libraries")
_TOOLS = "tools"
"""In place of an exporter's name, for the worker that makes the forms."""
_SIZE = "1.5 GB"
"""Of the one environment that has further libraries."""
_VERDICTS = ("unsupported", "error")
"""The outcomes that are a tool's own, and would be the same again."""


@cache
def workshop(name: str) -> Runner:
    """A built-in runner, in an environment that also has the libraries which the zoo pins for it."""
    if name == _TOOLS:  # onnxruntime's optimizer imports torch.
        host = workshop("torch")
        settings = replace(host.settings, role="transformer")
        return replace(host, adapter=PROGRAMS / "forms.py", settings=settings, options={})
    runner = resolve(name)
    libraries = _LIBRARIES / f"{runner.folder.name}.txt"
    if not libraries.exists():
        return runner
    requirements = (*(runner.requirements or ()), *libraries.read_text().split())
    return replace(runner, requirements=requirements, settings=replace(runner.settings, size=_SIZE))


def maker_of(model: Model) -> Runner:
    return workshop(model.export.writer if model.form == EXPORTED else _TOOLS)


@cache
def key_of(model: Model) -> str:
    """It follows from the recipe and the pins, so it is the same on every machine."""
    maker = maker_of(model)
    if model.form == EXPORTED:
        made_from = [script(model.recipe, model.export), model.export.opset]
    else:
        made_from = [
            key_of(replace(model, form=EXPORTED)),
            code_of_tool(FORMS[model.form].tool),
            model.recipe.fusion,
        ]
    return store.key_of(made_from, maker.name, maker.requirements)


def file_of(model: Model) -> str:
    return f"{model.recipe.architecture}-{model.form}-{key_of(model)}"


def written(model: Model) -> store.Record:
    """The `model`, its `inputs` and for an export the framework's `answers`; or an `outcome` and a `message`."""
    return store.kept(file_of(model), partial(_export if model.form == EXPORTED else _derive, model))


def _export(model: Model) -> store.Record:
    worker, source = _worker(model.export.writer), script(model.recipe, model.export)
    truth = worker.call("attempt_program", [source], SECONDS)
    if truth.outcome != "outputs":
        raise RuntimeError(f"The framework cannot run it: {truth.message}")
    reply = worker.call("export_program", [source, model.export.opset], SECONDS)
    return _record(reply, truth.outputs[0]["inputs"]) | {"answers": truth.outputs[0]["answers"]}


def _derive(model: Model) -> store.Record:
    original = written(replace(model, form=EXPORTED))
    exported = onnx.load_from_string(original["model"])
    feeds = [feeds_for(exported, arrays) for arrays in original["inputs"]]
    arguments = [original["model"], FORMS[model.form].tool, feeds, model.recipe.fusion]
    return _record(_worker(_TOOLS).call("transform", arguments, SECONDS), original["inputs"][:1])


def _record(reply: Reply, inputs: Any) -> store.Record:
    if reply.outcome in _VERDICTS:
        return {"outcome": reply.outcome, "message": reply.message}
    if reply.outcome != "outputs":
        raise RuntimeError(f"The model was not written: {reply.message}")
    return {"model": _without_notes(reply.outputs[0]), "inputs": inputs}


def _without_notes(data: bytes) -> bytes:
    """Exporters note where each node came from, with the paths of this machine."""
    model = onnx.load_from_string(data)
    nodes = nodes_of(model)
    graphs = [model.graph, *(graph for node in nodes for graph in subgraphs(node))]
    values = [
        v for graph in graphs for v in (*graph.input, *graph.output, *graph.value_info, *graph.initializer)
    ]
    for part in (model, *model.functions, *graphs, *nodes, *values):
        part.ClearField("doc_string")
        part.ClearField("metadata_props")
    return model.SerializeToString()


def _worker(name: str) -> Worker:
    started = _started(name)
    if isinstance(started, str):
        raise StartError(f"{name} writes this model, but {started}")
    return started


@cache
def _started(name: str) -> Worker | str:
    """It stays warm, since imports take longer than most exports. A failure's reason is kept, and not tried anew."""
    try:
        worker = Worker(workshop(name), prepare(workshop(name)))
        atexit.register(worker.close)
        worker.ready()
    except StartError as error:
        return str(error)
    return worker
