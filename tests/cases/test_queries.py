import pytest

from onnx_conformance.cases.catalogue import Selection
from onnx_conformance.cases.queries import QuerySet
from onnx_conformance.errors import InputError

ID = "operators/MaxPool/v22/bfloat16/indices/storage_order:0"


@pytest.mark.parametrize(
    ("query", "matches"),
    [
        (ID, True),
        ("MaxPool", True),
        ("MaxPool/", True),
        ("operators/bfloat16/storage_order:0", True),
        ("*Pool/*float16", True),
        ("M*x*l/storage_order:*", True),
        ("MaxPool/float16", False),
        ("Max", False),
        ("bfloat16/MaxPool", False),
        ("MaxPool/MaxPool", False),
        ("MaxPool*v22", False),
        ("MaxPoo?", False),
        ("*" * 40 + "z", False),
    ],
)
def test_a_query_matches_whole_segments_in_order(query, matches):
    assert bool(list(QuerySet([query]).matching(ID))) == matches


def ids(*queries, profile=None):
    return [ref.id for ref in Selection.of(queries, profile).refs()]


@pytest.mark.slow
def test_profiles_nest():
    smoke, core, full = (set(ids(profile=profile)) for profile in ("smoke", "core", "full"))
    assert smoke < core < full
    assert set(ids()) == smoke
    assert set(ids("*")) == full


@pytest.mark.slow
def test_queries_are_a_union_and_exact_ids_select_themselves():
    assert sorted(ids("Abs", "Abs/v13", "Neg")) == sorted(ids("Abs") + ids("Neg"))
    some = ids(profile="core")[::30]
    assert ids(*some) == some


@pytest.mark.slow
def test_no_id_read_as_a_query_matches_another():
    everything = QuerySet(ids(profile="full"))
    assert [q.text for q in everything.queries if list(everything.matching(q.text)) != [q]] == []


@pytest.mark.parametrize(
    ("query", "profile", "words"),
    [
        ("relu", None, "Did you mean 'Relu'"),
        ("Relu/flaot16", None, "Did you mean 'float16'"),
        ("float16/Relu", None, "Did you mean 'Relu/float16'"),
        ("Relu/v1", "smoke", "The full profile has some"),
        ("/", None, "empty"),
    ],
)
def test_a_query_that_matches_nothing_is_an_error_with_a_suggestion(query, profile, words):
    with pytest.raises(InputError, match=words):
        ids("Abs", query, profile=profile)
