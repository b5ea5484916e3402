import json
import shlex
import zipfile
from dataclasses import replace

import pytest

from onnx_conformance.cases.catalogue import model_case
from onnx_conformance.cases.export import write_folder
from onnx_conformance.errors import InputError
from onnx_conformance.publishing.findings import merged, read_findings
from onnx_conformance.publishing.publish import publish
from onnx_conformance.results.rows import Row
from onnx_conformance.results.verdicts import PASSED
from onnx_conformance.website.findings import ListedFinding


@pytest.fixture
def searched(tmp_path):
    def write(release, name="Neg-wrong-1", **more):
        root = tmp_path / f"search-{release}"
        folder = root / "findings/Neg-wrong-1"
        folder.mkdir(parents=True)
        write_folder(model_case("operators/Neg/v13/float32/basic"), folder)
        (folder / "repro.py").write_text("print()")
        line = {"name": name, "status": "wrong", "operators": ["Neg"], "conditions": [], "message": release}
        about = {"format": 1, "runner": "mine==latest", "versions": {"mine": release}}
        (root / "search.json").write_text(json.dumps(about | {"findings": [line | more]}))
        return root

    return write


def test_a_later_search_adds_its_release_and_keeps_a_confirmed_example(searched, write_journal, tmp_path):
    folder = tmp_path / "published"
    publish([searched("1.10", confirmed="By numpy.")], folder)
    assert [path.name for path in folder.iterdir()] == ["findings.json"]
    publish([searched("1.9"), write_journal([Row("operators/Neg/v13/float32/basic", PASSED)])], folder)
    [finding] = read_findings([folder])
    assert (finding.runner, finding.releases, finding.message) == ("mine", ["1.9", "1.10"], "1.10")
    assert "Neg" in finding.model
    assert "repro.py" not in finding.files
    assert len(merged([finding, replace(finding, runner="other")])) == 2


@pytest.mark.parametrize(
    "damage", [{"name": "../x"}, {"status": "pass"}, {"conditions": 3}, {"name": "gone"}]
)
def test_a_damaged_search_is_named_and_publishes_nothing(searched, tmp_path, damage):
    with pytest.raises(InputError, match="search-1"):
        publish([searched("1", **damage)], tmp_path / "published")
    assert not (tmp_path / "published").exists()


@pytest.mark.slow
def test_a_real_finding_reaches_the_site_and_its_download_reproduces_it(cli, faulty):
    runner = faulty("outputs = [output + 1 for output in outputs]")
    cli(
        "search",
        "--runner",
        runner,
        "--operators",
        "Neg",
        "--models",
        4,
        "--jobs",
        1,
        "--out",
        "found",
        status=1,
    )
    cli("site", "found", "--out", "alone")
    cli.run("operators/Abs/v13/float32/basic", "--runner", runner, "--jobs", 1)
    cli("publish", "found", "out", "--to", "published")
    cli("site", "published", "--out", "pages")
    listed = ListedFinding(read_findings([cli.cwd / "published"])[0])
    for page in ("alone/index.html", "pages/findings.html", "pages/runners/faulty.html"):
        assert listed.archive in (cli.cwd / page).read_text()
    zipfile.ZipFile(cli.cwd / "pages" / listed.archive).extractall(cli.cwd)
    words = shlex.split(listed.command)
    rows = cli.run("--cases", words[words.index("--cases") + 1], "--runner", runner, "--jobs", 1, out="bug")
    assert [row.status for row in rows.values()] == ["wrong"]
