"""Each built-in exporter in its own environment: what it gets right, and the mismatches that it is known to have."""

import subprocess

import numpy as np
import pytest

from onnx_conformance.cases.catalogue import Selection, find
from onnx_conformance.diagnosis.exporter_scripts import reproducer
from onnx_conformance.judging.examiners import examine
from onnx_conformance.suites.exporters import index
from onnx_conformance.workers.environments import prepare
from onnx_conformance.workers.runners import resolve
from onnx_conformance.workers.worker import Worker

pytestmark = pytest.mark.slow

# The last case of each runner also gets a reproducer.
KNOWN = {
    "torch": {
        "Modules/v18/float32/Conv2d/basic": "pass",
        "OpInfo/v18/float32/nn.functional.avg_pool2d/sample:0": "wrong values",
        "Python/v18/float32/dict/as:input": "pass",
        "Python/v18/float32/if/on:data": "unsupported export",
        "ArrayApi/v18/float32/atan2/values:negative": "wrong values",
        "ArrayApi/v18/float32/expm1/values:ordinary": "pass",
        "ArrayApi/v18/float32/expm1/values:tiny": "wrong values",
        "ArrayApi/v18/float32/__add__/scalar:1e-09": "wrong values",
    },
    "torch:legacy": {
        "Python/v18/float32/if/on:data": "wrong values",
        "Python/v18/float32/if/on:data,scripted:true": "pass",
        "Python/v18/float32/while/bound:data": "wrong values",
        "ArrayApi/v18/float32/expm1/values:ordinary": "unsupported export",
        "ArrayApi/v18/int64/__floordiv__/values:negative": "wrong values",
    },
    "tf2onnx": {
        "Keras/v18/float32/Conv2D/basic": "pass",
        "Keras/v18/float32/Sequential/basic": "error export",
        "ArrayApi/v18/float32/expm1/values:ordinary": "wrong validity",
        "ArrayApi/v18/int64/__mod__/values:negative": "wrong values",
    },
    "skl2onnx": {
        "Sklearn/v18/float32/Pipeline/input:dataframe,strings:one_hot": "pass",
        "Sklearn/v18/string/TfidfVectorizer/basic": "pass",
        "Trees/v18/float32/DecisionTreeRegressor/data:complete": "pass",
        "Trees/v18/float32/DecisionTreeClassifier/data:missing": "wrong values",
    },
    "onnxmltools": {
        "Trees/v18/float32/XGBClassifier/data:missing": "pass",
        "Trees/v18/float32/LGBMRegressor/linear_tree:true": "wrong values",
    },
    "jax2onnx": {
        "ArrayApi/v18/float32/round/values:ties": "pass",
        "ArrayApi/v18/float64/atanh/values:ordinary": "pass",
        "Jax/v18/float32/lax.round/basic": "wrong values",
    },
    "ndonnx": {
        "ArrayApi/v18/int64/add/values:wide": "pass",
        "ArrayApi/v18/float64/tan/values:ordinary": "imprecise values",
    },
}


@pytest.fixture
def start():
    workers = []

    def start(name):
        runner = resolve(name)
        workers.append(Worker(runner, prepare(runner)))
        return workers[-1]

    yield start
    for worker in workers:
        worker.close()


@pytest.mark.parametrize("name", KNOWN)
def test_known_mismatches_are_found_in_core_and_reproduced(start, name, tmp_path):
    worker = start(name)
    core = {ref.id for ref in Selection.of([], "core").refs([worker.runner])}
    verdicts = {}
    for short in KNOWN[name]:
        case = find(f"exporters/{short}").build()
        assert case.id in core
        row = examine(case, worker, 180)()
        verdicts[short] = f"{row.status} {row.verdict.stage or ''}".strip()
    assert verdicts == KNOWN[name]

    for file, content in reproducer(case, worker.runner, row).items():
        (tmp_path / file).write_bytes(content)
    command = [worker.launch.command[0], "repro.py"]
    done = subprocess.run(command, cwd=tmp_path, env=worker.launch.variables, capture_output=True, text=True)
    assert "Mismatched elements" in done.stderr


def _answers(worker, source):
    reply = worker.call("attempt_program", [source], 180)
    assert reply.outcome == "outputs", f"{reply.message}\n{source}"
    return reply.outputs[0]["answers"][-1]


@pytest.mark.parametrize(("name", "framework"), [("torch:legacy", "torch"), ("tf2onnx", "tensorflow")])
def test_each_spelling_of_the_array_api_means_what_numpy_means(start, name, framework):
    worker, differing = start(name), []
    for ref in Selection.of(["ArrayApi/float32"], "core").refs([worker.runner]):
        sources = ref.build().sources
        if "is_random" not in sources["numpy"]:
            pairs = zip(_answers(worker, sources[framework]), _answers(worker, sources["numpy"]), strict=True)
            if not all(a.shape == b.shape and np.allclose(a, b, 1e-3, 1e-5) for a, b in pairs):
                differing.append(ref.id)
    assert not differing


def test_the_index_has_the_estimators_that_are_registered():
    assert index.survey(resolve("skl2onnx"))["sklearn"] == index.index()["sklearn"]
