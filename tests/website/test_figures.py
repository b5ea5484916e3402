"""The three figures, and that no table sets different cases side by side."""

import json
import re

import pandas as pd
import pytest

from onnx_conformance.analysis import reports
from onnx_conformance.analysis.peers import Peers
from onnx_conformance.analysis.summary import percent, summarize
from onnx_conformance.analysis.table import load
from onnx_conformance.results.history import History, Point
from onnx_conformance.results.rows import Row
from onnx_conformance.results.verdicts import Status, Verdict
from onnx_conformance.website import render_site


def rows(prefix, statuses, **fields):
    """A case for each letter, or none for a dot."""
    names = {"p": "pass", "w": "wrong", "u": "unsupported"}
    return [
        Row(f"{prefix}/n:{place}", Verdict(Status(names[letter])), **fields)
        for place, letter in enumerate(statuses)
        if letter != "."
    ]


def zoo(**architectures):
    return [r for name, own in architectures.items() for r in rows(f"zoo/{name}/v17/float32/exported", own)]


def negation(statuses):
    return rows("operators/Not/v1/bool/basic", statuses, types={"T": "bool"})


@pytest.mark.parametrize(
    ("role", "more", "headline", "wrong"),
    [
        ("transformer", [], "75.0%", "25.0%"),
        ("runtime", [], "0.4%", "25.0%"),
        ("runtime", zoo(A="p", B="puuu"), "62.5%", "16.7%"),
        ("transformer", zoo(A="p", B="puuu"), "62.5%", "16.7%"),
    ],
)
def test_the_pages_the_badge_the_json_and_the_terminal_have_the_same_figures(
    write_journal, tmp_path, role, more, headline, wrong
):
    """Not has one cell, and is one of 235 operators."""
    given = [*negation("p"), *rows("graphs/Not/v13/bool/twice", "ppw"), *more]
    results = load([write_journal(given, "mine", role=role)])
    site = render_site(results, tmp_path / "site").parent
    record = json.loads((site / "data/summary.json").read_text())["runners"]["mine"]
    assert (percent(record["headline"]), percent(record["wrong_rate"])) == (headline, wrong)
    assert set(re.findall(r"\d+\.\d%", (site / "badges/mine.svg").read_text())) == {headline}
    for name in ("index.html", "runners/mine.html"):
        assert re.findall(r">(\d+\.\d%)<", (site / name).read_text())[0] == headline
        assert f'data-figure="wrong_rate">{wrong}<' in (site / name).read_text()
    terminal = reports.summary_text(results)
    assert re.search(f"{record['headline_name']} +{headline}", terminal)
    assert re.search(f"wrong answers +{wrong}", terminal)


def test_real_models_decide_the_order_and_a_runner_without_them_is_not_ranked(write_journal, page, tmp_path):
    write_journal([*negation("p"), *zoo(A="p", B="u", C="u", D="p")], "broad")
    write_journal([*negation("u"), *zoo(A="p", B="p", C="u")], "useful")
    write_journal([*negation("p"), *zoo(A="p")], "glimpsed")
    results = load([write_journal(negation("p"), "absent")])
    found = summarize(results)
    assert [(s.column.name, s.headline, s.is_ranked) for s in found] == [
        ("useful", 2 / 3, True),
        ("broad", 1 / 3, True),
        ("absent", None, False),
        ("glimpsed", None, False),
    ]
    front = render_site(results, tmp_path / "site")
    page.goto(front.as_uri())
    assert page.locator("[data-figure=headline]").all_inner_texts() == [" 66.7%", " 33.3%", "–", "–"]
    assert page.locator(".break + tr").get_attribute("data-runner") == "absent"
    page.goto(front.with_name("zoo.html").as_uri())
    sample = page.locator("section", has_text="On a sample").locator("td")
    assert sample.all_inner_texts() == ["100.0%", "1", "1"] * 3


def test_the_models_that_an_exporter_writes_are_not_its_headline(write_journal):
    programs = rows("exporters/ArrayApi/v18/float32/abs", "pw")
    write_journal([*programs, *zoo(A="p", B="p", C="p")], "torch:legacy", role="exporter")
    folder = write_journal([*programs, *zoo(D="p")], "torch", role="exporter")
    assert [(own.headline, own.is_ranked) for own in summarize(load([folder]))] == [(0.5, True)] * 2


def test_exporters_are_compared_within_a_framework_and_transformers_with_those_of_the_same_models(
    write_journal,
):
    for name in ("torch", "torch:legacy", "tf2onnx"):
        write_journal(rows("exporters/ArrayApi/v18/float32/abs", "p"), name, role="exporter")
    for name, statuses in {"a": "pp", "b": "pw", "c": "p."}.items():
        run = write_journal(negation(statuses), name, role="transformer")
    leagues = {tuple(s.league.runners) for s in summarize(load([run]))}
    assert leagues == {("torch", "torch:legacy"), ("tf2onnx",), ("a", "b"), ("c",)}


@pytest.fixture
def uneven(write_journal, tmp_path):
    """On their three common cases of each kind `full` is the better, and on all its own the worse."""
    prefixes = [
        "operators/Relu/v14/float32/basic",
        "graphs/Relu/v14/float32/twice",
        "graphs/Relu/v14/float32/dynamic_dimensions",
        "quantization/Relu/v14/int8/qdq",
        "dtypes/Relu/v14/float32/narrowing",
        "training/Relu/v14/float32/gradient",
        "models/Decoder/v18/float32/cached",
    ]
    for profile, statuses in {"full": "pppwwww", "core": "ppw", "smoke": "p"}.items():
        given = [row for prefix in prefixes for row in rows(prefix, statuses, types={"T": "float32"})]
        run = write_journal(given, profile, profile=profile)
    return render_site(load([run]), tmp_path / "site").parent


@pytest.mark.slow
def test_every_table_counts_its_runners_on_the_same_cases(page, uneven):
    compared = 0
    for path in [*uneven.glob("*.html"), uneven / "operators/Relu.html", uneven / "operators/Decoder.html"]:
        page.goto(path.as_uri())
        page.wait_for_selector("[aria-busy=true]", state="detached")
        lines = page.eval_on_selector_all(".grid tbody tr, .prose", "all => all.map(line => line.innerHTML)")
        for line in lines:
            if figures := re.findall(r">(\d+)/(\d+)(\*?)<", line):
                (worse, total, _), better = sorted(figures, key=lambda figure: int(figure[0]))
                assert (3 * int(worse), better) == (2 * int(total), (total, total, "*"))
                assert "apart" in line
                compared += 1
    assert compared > 15


def test_the_front_page_has_a_table_for_each_set_of_cases(page, uneven):
    page.goto((uneven / "index.html").as_uri())
    assert page.locator("caption").all_inner_texts() == ["On the same 21 cases", "On its own 7 cases"]
    rates = [page.inner_text(f"[data-runner={name}] [data-figure=wrong_rate]") for name in ("full", "core")]
    assert rates == ["0.0%", "33.3%"]


def test_picking_one_runner_counts_all_its_cases(page, uneven):
    page.goto(f"{(uneven / 'matrix.html').as_uri()}?runner=full&suite=operators")
    assert page.locator("[data-name=Relu] td:visible").all_text_contents() == ["3/7"]


def test_the_downloads_reproduce_the_figures(write_journal, tmp_path):
    write_journal([*negation("ppww"), *zoo(A="pw", B="p", C="w")], "a", profile="full")
    run = write_journal([*negation("ppp"), *zoo(A="pu", B="u")], "b")
    data = render_site(load([run]), tmp_path / "site").parent / "data"
    summary = json.loads((data / "summary.json").read_text())
    cases, results, counted = (
        pd.read_csv(data / f"{name}.csv.gz", index_col="case").fillna("")
        for name in ("cases", "results", "counted")
    )
    operators = pd.read_csv(data / "operators.csv")
    for name, record in summary["runners"].items():
        real, compared, own = (results[name][counted[name].str.contains(letter)] for letter in "rwo")
        assert record["headline"] == (real == "pass").groupby(cases["operator"]).mean().mean()
        assert record["wrong_rate"] == (compared[compared != "unsupported"] == "wrong").mean()
        assert summary["operators"]["Not"][name] == own.filter(like="/Not/").value_counts().to_dict()
        cells = operators[operators["runner"] == name]
        assert record["score"] == (cells["supported_cells"] / cells["cells"]).sum() / 235


def test_a_trend_joins_only_runs_of_the_same_cases(write_journal, tmp_path):
    points = [
        Point(f"2026-01-0{day}", "1", profile, True, score, {"pass": cases})
        for day, profile, score, cases in [(1, "smoke", 0.06, 1), (2, "core", 0.34, 9), (3, "core", 0.35, 9)]
    ]
    results = load([write_journal(negation("p"))])
    site = render_site(results, tmp_path / "site", History({"backend": points})).parent
    assert "between 34 and 35" in (site / "runners/backend.html").read_text()


def test_a_case_that_only_one_release_of_the_suite_scores_counts_for_nobody(write_journal):
    def column(name, second, digest):
        kept, changed = negation("pp")
        return write_journal([kept, Row(changed.case, Verdict(Status(second)), digest=digest)], name)

    results = load([column("older", "unspecified", "a"), column("newer", "wrong", "b")])
    counted = results.table[Peers(results).shared(results.table)]
    assert (sorted(counted["runner"]), set(counted["status"])) == (["newer", "older"], {"pass"})
