import pytest

from onnx_conformance.errors import InputError
from onnx_conformance.workers.runners import resolve, resolve_all


def test_the_default_runners_are_onnxruntime_and_reference():
    assert [runner.name for runner in resolve_all([])] == ["onnxruntime", "reference"]


def test_a_variant_and_a_release_are_part_of_the_name():
    runner = resolve("onnxruntime:unoptimized==1.23.2")
    assert (runner.name, runner.options["optimize"]) == ("onnxruntime:unoptimized==1.23.2", False)
    assert "onnxruntime==1.23.2" in runner.requirements


def test_only_a_release_built_for_the_old_numpy_is_held_to_it():
    assert "numpy<2" in resolve("onnxruntime==1.17.3").requirements
    assert "numpy<2" not in resolve("onnxruntime==1.19.0").requirements


def test_a_file_saved_on_windows_means_the_same(faulty):
    folder = faulty("pass")
    (folder / "runner.toml").write_bytes('\ufeffname = "naïve"\r\nrole = "importer"\r\n'.encode())
    runner = resolve(str(folder))
    assert (runner.name, runner.role) == ("naïve", "importer")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b'name = "a"\nrole = ', "not valid TOML"),
        (b'name = "a"', "does not set `role`"),
        (b'name = "a"\nrole = "Runtime"', "Did you mean 'runtime'"),
        (b'name = "a"\nrole = "runtime"\npyton = "3.11"', "Did you mean 'python'"),
        (b'name = "a"\nrole = "runtime"\npython = 3.10', "text in quotes"),
        (b'name = "a"\nrole = "runtime"\nformat = 2', "newer onnx-conformance"),
        (b'name = "a"\nrole = "runtime"\npublic_options = ["key"]', "which is no option"),
        ('name = "a"'.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_broken_runner_file_is_named_with_its_cause(faulty, content, words):
    folder = faulty("pass")
    (folder / "runner.toml").write_bytes(content)
    with pytest.raises(InputError, match=words) as error:
        resolve(str(folder))
    assert "runner.toml" in str(error.value)


def test_two_folders_with_one_name_are_refused(faulty):
    other = faulty("pass", name="other")
    (other / "runner.toml").write_text('name = "faulty"\nrole = "runtime"')
    with pytest.raises(InputError, match="both called 'faulty'"):
        resolve_all([str(faulty("pass")), str(other)])


def test_a_flat_file_fills_the_group_of_its_role():
    assert resolve("torch").claim.opsets == range(18, 21)
    assert resolve("float16").settings.transformer.narrows_to_float16
    assert resolve("onnx-tf").settings.importer.takes_over_from == "onnx2torch"
