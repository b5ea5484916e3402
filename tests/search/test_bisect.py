import json
import random
from zipfile import ZipFile

import pytest
from packaging.version import Version

from onnx_conformance.results.verdicts import Status, Verdict
from onnx_conformance.search.bisecting import Bisection, bisect

RELEASES = [Version(f"1.{minor}") for minor in range(40)]
ADAPTER = """
import numpy as np
import rectifier

def versions():
    return {"rectifier": rectifier.VERSION}

def load(model):
    return lambda feeds: [np.maximum(x, rectifier.FLOOR) for x in feeds.values()]
"""


@pytest.mark.parametrize("has_both_ends", [True, False])
@pytest.mark.parametrize("seed", range(20))
def test_it_finds_the_nearest_releases_that_can_be_tried(seed, has_both_ends):
    rng = random.Random(seed)
    first_wrong, broken = rng.choice(RELEASES[3:-3]), set(rng.sample(RELEASES, 8))

    def judge(release):
        return (
            "no wheel"
            if release in broken
            else Verdict(Status.WRONG if release >= first_wrong else Status.PASS)
        )

    found = bisect(Bisection("case", "runner"), RELEASES, judge, has_both_ends=has_both_ends)
    usable = [release for release in RELEASES if release not in broken]
    assert found.before == max(release for release in usable if release < first_wrong)
    assert found.after == min(release for release in usable if release >= first_wrong)
    assert {release for release in broken if found.before < release < found.after} <= found.skipped.keys()
    assert len(found.verdicts) <= 12


def test_a_verdict_that_never_changed_is_said_to_be_that():
    found = bisect(
        Bisection("case", "runner"), RELEASES, lambda _: Verdict(Status.WRONG), has_both_ends=False
    )
    assert (found.record()["before"], found.record()["after"], min(found.verdicts)) == (
        None,
        None,
        RELEASES[0],
    )
    assert found.text().startswith("No change was found")


@pytest.mark.slow
def test_a_release_that_cannot_be_installed_is_skipped_and_named(cli):
    (wheels := cli.cwd / "wheels").mkdir()
    for release, floor in {"1.0": 0, "1.1": 0, "1.2": 0, "1.3": 1, "2.0": 1}.items():
        tag = "py3-none-win_amd64" if release == "1.2" else "py3-none-any"
        with ZipFile(wheels / f"rectifier-{release}-{tag}.whl", "w") as wheel:
            info = f"rectifier-{release}.dist-info"
            wheel.writestr("rectifier.py", f"VERSION, FLOOR = {release!r}, {floor}")
            wheel.writestr(
                f"{info}/METADATA", f"Metadata-Version: 2.1\nName: rectifier\nVersion: {release}\n"
            )
            wheel.writestr(f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")
            wheel.writestr(f"{info}/RECORD", "")
    (mine := cli.cwd / "mine").mkdir()
    (mine / "adapter.py").write_text(ADAPTER)
    release = ["rectifier=={version}", f"--find-links {wheels}"]
    (mine / "runner.toml").write_text(f'name = "mine"\nrole = "runtime"\nrelease = {json.dumps(release)}')
    cli.variables["ONNX_CONFORMANCE_CACHE"] = str(cli.cwd / "cache")
    cli("export", "operators/Relu/v14/float32/basic", "--out", "folders")

    options = ("--runner", "./mine", "--old", "1.0", "--new", "2.0")
    found = json.loads(cli("bisect", "--cases", "folders", *options, "--format", "json").out)
    assert (found["before"], found["after"], [each["release"] for each in found["skipped"]]) == (
        "1.1",
        "1.3",
        ["1.2"],
    )
    assert "could not be tried: 1.2" in cli("bisect", "operators/Relu/v14/float32/basic", *options).out
    assert (
        "no release 1.5"
        in cli("bisect", "Relu/v14/float32/basic", *options[:2], "--old", "1.5", status=2).err
    )
