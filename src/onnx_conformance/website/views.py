"""The pages that each answer one question, from grids of tallies and tables of words."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd
from onnx import shape_inference

from onnx_conformance.analysis import capabilities, exporters
from onnx_conformance.analysis.scores import scored
from onnx_conformance.cases.catalogue import model_case
from onnx_conformance.spec.ids import CaseId
from onnx_conformance.spec.uses import uses_in
from onnx_conformance.website.charts import Chart, chart
from onnx_conformance.website.grids import Grid, Line, grid, tallies, type_order
from onnx_conformance.website.overview import Overview, subject_page

CHECKLISTS = {
    "TinyYolo": "Add BatchNormalization Conv LeakyRelu MaxPool Mul",
    "ArcFace": """Acos Add BatchNormalization Conv Cos Dropout Flatten Gemm Identity InstanceNormalization
        LpNormalization Mul PRelu Reshape Sub""",
    "Bidaf": """Abs Add ArgMax Cast Ceil Clip Compress Concat ConstantOfShape Conv Dropout Gather Hardmax Log LSTM
        MatMul ReduceMax ReduceSum Relu Shape Sigmoid Slice Squeeze Sub Sum Transpose Unsqueeze""",
}
"""The operators that a runner must have to be ready for each model."""


class Phrase(NamedTuple):
    words: str
    look: str = ""
    """A verdict, for its colour and its mark."""
    page: str = ""


@dataclass(frozen=True)
class Table:
    title: str
    headings: list[str]
    lines: list[list[Phrase]]
    note: str = ""


@dataclass(frozen=True)
class View:
    page: str
    title: str
    lead: str
    grids: Sequence[Grid] = ()
    tables: Sequence[Table] = ()
    charts: Sequence[tuple[str, str, Chart]] = ()
    """A caption, a status and the curves."""


def views(site: Overview) -> Iterator[View]:
    """Those that have results."""
    makers = (_types, _quantization, _graphs, _shapes, _refusals, _classical, _training, _models)
    for make in (*makers, _exporters, _array_api):
        view = make(site)
        if any(part.lines for part in view.grids) or any(part.lines for part in view.tables):
            yield view


def _by(
    site: Overview, rows: pd.DataFrame, keys: list[str], title: str, heading: str, note: str = ""
) -> Grid:
    """A line for each value of the first key. It links to its subject's page if it has just one."""
    subjects = rows.groupby(keys)["operator"].agg(["first", "nunique"]).reset_index().to_numpy().tolist()
    pages = {tuple(key): subject_page(name) for *key, name, count in subjects if count == 1}
    found = tallies(rows, keys)
    order = sorted(
        found, key=lambda key: type_order(key[0]) if keys[0] == "type" else ("", 0, key[0].lower())
    )
    lines = (Line(key[0], found[key], pages.get(key, ""), " ".join(map(str, key[1:]))) for key in order)
    return grid(title, heading, site.runners, lines, note)


def _suite(site: Overview, *names: str) -> pd.DataFrame:
    return site.counted[site.counted["suite"].isin(names)]


def _types(site: Overview) -> View:
    probes = _suite(site, "dtypes")
    return View(
        "types.html",
        "Types",
        "Which types each runner takes, and whether it really computes in them. "
        "A runner's own page of types says what it does with each operator, and what its autocast changes.",
        [
            _by(site, _suite(site, "operators", "dtypes"), ["type"], "All operators", "Type"),
            _by(
                site,
                probes[probes["scenario"] == "narrowing"],
                ["type"],
                "Silent narrowing",
                "Type",
                "A wrong answer here means that the type is accepted and computed in a narrower one.",
            ),
        ],
    )


def _quantization(site: Overview) -> View:
    graphs, operators = _suite(site, "quantization"), _suite(site, "operators")
    own = [name for name in site.subjects if any(word in name for word in ("uantize", "QLinear", "Integer"))]
    return View(
        "quantization.html",
        "Quantization",
        "The quantized operators, and the graphs that quantizers write around the others.",
        [
            _by(site, operators[operators["operator"].isin(own)], ["operator"], "Operators", "Operator"),
            _by(site, graphs, ["scenario"], "Graphs, by form", "Scenario"),
            _by(site, graphs, ["type"], "Graphs, by type", "Type"),
            _by(site, graphs, ["operator"], "Graphs, by the operator inside", "Operator"),
        ],
    )


def _graphs(site: Overview) -> View:
    rows = _suite(site, "graphs")
    rows = rows[
        ~rows["scenario"].isin(
            [*capabilities.SHAPE_SCENARIOS, "folded", "empty_batch", "constant_parameters"]
        )
    ]
    lead = "What optimizers fuse, fold and delete, the near misses that they must leave alone, and model structure."
    return View("graphs.html", "Graphs", lead, [_by(site, rows, ["operator", "scenario"], "", "Subject")])


def _shapes(site: Overview) -> View:
    rows = _suite(site, "graphs")
    return View(
        "shapes.html",
        "Dynamic shapes",
        "Each operator is loaded once without fixed dimensions, or without a rank, and then run.",
        [
            _by(site, rows[rows["scenario"] == scenario], ["operator"], words.capitalize(), "Operator")
            for scenario, words in (capabilities.SHAPE_SCENARIOS | {"empty_batch": "an empty batch"}).items()
        ],
    )


def _refusals(site: Overview) -> View:
    found: dict[tuple[str, int], dict[str, str]] = defaultdict(dict)
    for runner, operator, version, behaviour in capabilities.refusable(site.table).to_numpy():
        found[operator, version][runner] = behaviour
    runners = [runner for runner in site.runners if any(runner in own for own in found.values())]
    looks = {"refuses": "missing", "runs it correctly": "supported"}

    def phrases(own: Mapping[str, str]) -> Iterator[Phrase]:
        return (Phrase(own[r], looks.get(own[r], "flagged")) if r in own else Phrase("") for r in runners)

    lines = [
        [Phrase(f"{operator} v{version}", page=subject_page(operator)), *phrases(own)]
        for (operator, version), own in sorted(found.items())
    ]
    return View(
        "deprecated.html",
        "Deprecated",
        "A backend conforms if it refuses a deprecated operator, or runs its old definition correctly. "
        "It must refuse an unknown one. None of this is in the score.",
        tables=[Table("", ["Operator", *runners], lines)],
    )


def _classical(site: Overview) -> View:
    rows, programs = _suite(site, "operators"), _suite(site, "exporters")
    own = [name for name, domain in site.subjects.items() if domain == "ai.onnx.ml"]
    programs = programs[programs["operator"].isin(["Sklearn", "Trees"])]
    return View(
        "classical.html",
        "Classical ML",
        "Who runs the operators of ai.onnx.ml, and who exports estimators and pipelines to them.",
        [
            _by(site, rows[rows["operator"].isin(own)], ["operator"], "Running", "Operator"),
            _by(site, programs, ["scenario"], "Exporting", "Estimator"),
        ],
    )


def _training(site: Overview) -> View:
    rows = _suite(site, "training")
    titles = {
        "autograd": ("Fine-tuning after import", "The framework differentiates the imported model."),
        "gradient": ("The Gradient operator", "The runner executes Gradient itself."),
    }
    grids = [
        _by(site, rows[rows["scenario"] == scenario], ["operator"], title, "Operator", note)
        for scenario, (title, note) in titles.items()
    ]
    rest = _by(
        site,
        rows[~rows["scenario"].isin(list(titles))],
        ["operator", "scenario"],
        "Optimizers, training_info and hand-overs",
        "Subject",
        "native: the runner executes training_info itself. driven: our driver runs its graphs on the runner. "
        "preserved: a transformer keeps it.",
    )
    charts = []
    for case, runner, status, verdict in rows[["case", "runner", "status", "verdict"]].to_numpy():
        if "curves" in (measured := verdict.details):
            parts = CaseId.parse(case)
            curves = chart(measured["curves"], mark=measured.get("handover"), logarithmic=True)
            charts.append((f"{' '.join([parts.scenario, *parts.parameters])} on {runner}", status, curves))
    lead = "Gradients, optimizers, and training that continues in another framework."
    return View("training.html", "Training", lead, [rest, *grids], charts=charts)


def _models(site: Overview) -> View:
    rows = _suite(site, "models")
    grids = [_by(site, rows, ["operator", "scenario", "type"], "End to end", "Model")]
    for name in CHECKLISTS:
        cases = rows.loc[(rows["operator"] == name) & (rows["type"] == "float32"), "case"]
        grids += [_checklist(site, name, cases.iloc[0])] if len(cases) else []
    lead = "Real architectures at reduced width, and for each a checklist of the operators that it needs."
    return View("models.html", "Models", lead, grids)


def _checklist(site: Overview, name: str, case_id: str) -> Grid:
    case = model_case(case_id)
    if case is None:  # The results are from another release of the suite.
        return grid(name, "Operator", [], [])
    model = shape_inference.infer_shapes(case.model)
    needs = {(use.operator, use.version, use.types) for _, use in uses_in(model)}
    rows = _suite(site, "operators")
    rows = rows[rows["operator"].isin(CHECKLISTS[name].split())]
    is_needed = [
        any((operator, version) == need[:2] and need[2] >= set(types.split()) for need in needs)
        for operator, version, types in rows[["operator", "version", "types"]].to_numpy()
    ]
    note = "The operator suite's cases in the versions and types that the float32 model has."
    return _by(site, rows[is_needed], ["operator"], f"Ready for {name}?", "Operator", note)


def _exporters(site: Overview) -> View:
    rows = _suite(site, "exporters")
    lead = "Each program runs in its own framework, and the exported model must give the same answers."
    if scored(rows).empty:
        return View("exporters.html", "Exporters", lead)
    ranking = [
        [Phrase(str(name), page=site.entries[str(name)].page), Phrase(f"{own['score']:.2f}")]
        + [Phrase(f"{own[verdict]:,.0f}") for verdict in exporters.VERDICTS]
        for name, own in exporters.ranking(rows).iterrows()
    ]
    note = (
        "Source operations by verdict. One earns the share of its programs that pass, and costs a whole point "
        "if any is wrong, so a refusal is better. Exporters have the same programs only in the portable groups."
    )
    tables = [Table("Ranking", ["Exporter", "score", *exporters.VERDICTS], ranking, note)]
    for what, title in (
        ("domains", "Other domains that they use"),
        ("operators", "ONNX operators that they emit"),
    ):
        wide = exporters.emitted(rows, what)["programs"].unstack("runner", fill_value=0)
        lines = [
            [
                Phrase(name, page=subject_page(name) * (name in site.subjects)),
                *(Phrase(f"{n or ''}") for n in numbers),
            ]
            for name, numbers in zip(wide.index, wide.to_numpy().tolist(), strict=True)
        ]
        tables.append(Table(title, ["", *wide.columns], lines, "The number of programs."))
    groups = _by(site, rows, ["operator"], "Programs", "Group", "A group's page has each source operation.")
    return View("exporters.html", "Exporters", lead, [groups], tables)


def _array_api(site: Overview) -> View:
    rows = _suite(site, "exporters")
    rows = rows[rows["operator"] == "ArrayApi"]
    looks = {"one operator": "supported", "constant": "supported", "composition": "partial", "gap": "missing"}
    lines = [
        [Phrase(str(name)), Phrase(own["kind"], looks[own["kind"]]), Phrase(", ".join(own["operators"]))]
        for name, own in (exporters.array_api(rows).iterrows() if len(rows) else ())
    ]
    note = "From the smallest export that is right on every kind of value. A gap is where no exporter is."
    return View(
        "array-api.html",
        "Array API",
        "Where ONNX lines up with NumPy and the Python array API standard, function by function.",
        [_by(site, rows, ["scenario"], "Who exports it", "Function")],
        [Table("What it is in ONNX", ["Function", "Kind", "Operators"], lines, note)],
    )
