"""A sample of every source, built by the real exporters and run on real backends."""

import os
import re
from pathlib import Path
from random import Random
from runpy import run_path

import pytest

from onnx_conformance.cases.catalogue import Selection, one_ref
from onnx_conformance.spec.contents import operators_in
from onnx_conformance.spec.ids import CaseId
from onnx_conformance.suites.zoo import inventory, store

pytestmark = pytest.mark.slow

BERT = "zoo/Bert/v17"
NAIVE_ADAPTER = """
import onnx, onnxruntime

def versions():
    return {"naive": "1.0"}

def declines(error):
    return isinstance(error, NotImplementedError)

def load(data):
    model = onnx.load_from_string(data)
    for node in model.graph.node:
        if node.domain:
            raise NotImplementedError("a node of another domain")
        if node.op_type == "Erf":
            node.op_type = "Sigmoid"
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return lambda feeds: session.run(None, feeds)
"""


def test_the_sample(cli):
    """One test, so that one process imports each framework."""
    sample = ["zoo", "--profile", "smoke", "--jobs", 1]
    rows = cli.run(*sample, "--runner", "onnxruntime:unoptimized", "--runner", "oracle")
    refs = Selection.of(["zoo"], "smoke").refs()
    assert len(rows) == 2 * len(refs)
    # onnxruntime has the operators of a fused autoencoder only for GPUs.
    failing = {(row.operator, row.scenario, row.status) for row in rows.values() if row.status != "pass"}
    assert failing == {("Vae", "fused", "unsupported")}

    for case in (ref.build() for ref in refs):
        assert not case.unspecified
        assert operators_in(case.model) == inventory.contents_of(case.id).operators, case.id
        for private in (store.folder().parent, "site-packages", "/tmp/"):
            assert os.fsencode(private) not in case.model_bytes, case.id
    assert "Building" not in cli("run", *sample, "--runner", "oracle", "--out", "again").err
    assert re.search(r"real models +100.0%", cli("report", "again").out)

    _a_failure_names_its_cause(cli)
    _most_wrong_nodes_are_caught(refs)
    _an_export_that_fails_is_the_result_of_its_exporter_alone(cli)


def _a_failure_names_its_cause(cli):
    (folder := cli.cwd / "naive").mkdir()
    (folder / "runner.toml").write_text('name = "naive"\nrole = "runtime"\n')
    (folder / "adapter.py").write_text(NAIVE_ADAPTER)
    rows = cli.run(f"{BERT}/exported", f"{BERT}/fused", "--runner", folder, out="blamed")
    verdicts = {CaseId.parse(case).scenario: row.verdict for (case, _), row in rows.items()}
    assert verdicts["exported"].status == "wrong"
    assert "It first shows at Erf '/network/encoder/layer.0/" in verdicts["exported"].message
    assert verdicts["fused"].details == {
        "missing": ["com.microsoft.BiasGelu", "com.microsoft.SkipLayerNormalization"]
    }


def _most_wrong_nodes_are_caught(refs):
    trials = run_path(str(Path(__file__).parents[2] / "benchmarks/zoo_mutants.py"))["trials"]
    ends = [end for ref in refs for _, end in trials(ref.build(), 1, Random(ref.id))]
    assert ends.count("caught") >= 9 * ends.count("missed")
    assert ends.count("caught") > 80


def _an_export_that_fails_is_the_result_of_its_exporter_alone(cli):
    failing, sound = (one_ref(f"zoo/{name}/exported/writer:torch-legacy").id for name in ("Cohere", "Llama"))
    rows = cli.run(failing, sound, "--runner", "torch:legacy", "--runner", "oracle", out="exports")
    assert {key: row.status for key, row in rows.items()} == {
        (failing, "torch:legacy"): "error",
        (sound, "torch:legacy"): "pass",
        (sound, "oracle"): "pass",
    }
    assert "CohereForCausalLM" in cli("explain", failing).out
