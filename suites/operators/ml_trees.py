"""The tree ensembles of ai.onnx.ml. One forest is grown, and written in the encoding of the operator at hand."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnx_conformance.cases import FLOATS, LEAD, Call, Draw, Op, Types, call, grid
from onnx_conformance.spec.types import Array, DType, epsilon

from ..classifiers import TRANSFORMS, class_labels

MODES = ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ", "MEMBER"]
AGGREGATES = ["AVERAGE", "SUM", "MIN", "MAX"]
FEATURES = 3

Votes = dict[int, float]
"""A leaf: the weight that it gives each of some targets."""


@dataclass(frozen=True)
class Branch:
    mode: str
    feature: int
    split: float
    if_true: Branch | Votes
    if_false: Branch | Votes
    missing_is_true: int = 0
    members: Sequence[float] = ()


Tree = Branch | Votes


def walk(tree: Tree) -> Iterator[Tree]:
    yield tree
    if isinstance(tree, Branch):
        yield from walk(tree.if_true)
        yield from walk(tree.if_false)


def grow(draw: Draw, targets: Sequence[int], depth: int = 2, modes: Sequence[str] = ("LEQ",)) -> Tree:
    """A lopsided tree, with splits that the inputs often equal, and weights that three trees keep below 1."""
    rng = draw.rng
    if depth <= 0:
        return {target: int(rng.integers(8, 80)) / 256 for target in targets}
    children = (
        grow(draw, targets, depth - 1, modes),
        grow(draw, targets, depth - int(rng.integers(1, 3)), modes),
    )
    members = rng.permutation(5)[: rng.integers(1, 4)] - 2.0
    mode, split = modes[int(rng.integers(len(modes)))], float(rng.integers(-1, 2))
    return Branch(mode, depth % FEATURES, split, *children, int(rng.integers(2)), members.tolist())


def forest(draw: Draw, targets: int, trees: int = 3, **options: Any) -> list[Tree]:
    """Every tree votes for every target, or where a leaf has only one vote, each target has its own trees."""
    if draw.schema.name == "TreeEnsemble":
        return [grow(draw, [target], **options) for _ in range(trees) for target in range(targets)]
    return [grow(draw, range(targets), **options) for _ in range(trees)]


def by_positions(draw: Draw, trees: list[Tree]) -> dict[str, Any]:
    roots = [tree if isinstance(tree, Branch) else Branch("LEQ", 0, 0.0, tree, tree) for tree in trees]
    nodes = {id(node): node for root in roots for node in walk(root)}.values()
    branches, leaves = [n for n in nodes if isinstance(n, Branch)], [n for n in nodes if isinstance(n, dict)]
    position = {id(node): index for kind in (branches, leaves) for index, node in enumerate(kind)}
    members = [value for n in branches if n.mode == "MEMBER" for value in (*n.members, np.nan)]
    return {
        "tree_roots": [position[id(root)] for root in roots],
        "nodes_modes": np.array([MODES.index(n.mode) for n in branches], np.uint8),
        "nodes_featureids": [n.feature for n in branches],
        "nodes_splits": draw.array([n.split for n in branches]),
        "nodes_truenodeids": [position[id(n.if_true)] for n in branches],
        "nodes_trueleafs": [int(isinstance(n.if_true, dict)) for n in branches],
        "nodes_falsenodeids": [position[id(n.if_false)] for n in branches],
        "nodes_falseleafs": [int(isinstance(n.if_false, dict)) for n in branches],
        "nodes_missing_value_tracks_true": [n.missing_is_true for n in branches],
        "membership_values": draw.array(members) if members else None,
        "leaf_targetids": [target for leaf in leaves for target in leaf],
        "leaf_weights": draw.array([weight for leaf in leaves for weight in leaf.values()]),
    }


def by_ids(trees: list[Tree], prefix: str) -> dict[str, Any]:
    nodes, votes = [], []
    for tree_id, tree in enumerate(trees):
        ids = {id(node): index for index, node in enumerate(walk(tree))}
        for node_id, n in enumerate(walk(tree)):
            if isinstance(n, Branch):
                children = ids[id(n.if_true)], ids[id(n.if_false)]
                nodes.append(
                    (tree_id, node_id, f"BRANCH_{n.mode}", n.feature, n.split, *children, n.missing_is_true)
                )
            else:
                nodes.append((tree_id, node_id, "LEAF", 0, 0.0, 0, 0, 0))
                votes += [(tree_id, node_id, target, weight) for target, weight in n.items()]
    fields = "treeids nodeids modes featureids values truenodeids falsenodeids missing_value_tracks_true"
    names = [f"nodes_{name}" for name in fields.split()]
    names += [f"{prefix}_{name}" for name in ("treeids", "nodeids", "ids", "weights")]
    return dict(zip(names, map(list, (*zip(*nodes, strict=True), *zip(*votes, strict=True))), strict=True))


def encoded(draw: Draw, trees: list[Tree], targets: int, labels: DType | None = None) -> dict[str, Any]:
    if draw.schema.name == "TreeEnsemble":
        return by_positions(draw, trees) | {"n_targets": targets}
    if draw.schema.name == "TreeEnsembleRegressor":
        return by_ids(trees, "target") | {"n_targets": targets}
    return (
        by_ids(trees, "class")
        | class_labels(targets, np.dtype(labels or np.int64), "int64s")
        | {"outputs": 2}
    )


def examples(draw: Draw, rows: int = 16) -> Array:
    return draw.integers((rows, FEATURES), -2, 2)


def ensemble(
    draw: Draw, trees: list[Tree], targets: int = 3, x: Array | None = None, **attributes: Any
) -> Call:
    """A call without the directions for missing values, unless some are missing."""
    x = examples(draw) if x is None else x
    usual = encoded(draw, trees, targets, attributes.pop("labels", None))
    if not np.isnan(x).any():
        usual["nodes_missing_value_tracks_true"] = None
    return call(x, **usual | attributes)


def stumps(draw: Draw, mode: str, split: float, missing_is_true: int = 0) -> list[Tree]:
    """One split of the first feature, between the first two targets."""
    leaves = (
        ({0: 0.75}, {1: 0.5})
        if draw.schema.name == "TreeEnsemble"
        else ({0: 0.75, 1: 0.125, 2: 0.25}, {0: 0.25, 1: 0.5, 2: 0.125})
    )
    return [Branch(mode, 0, split, *leaves, missing_is_true, [split, 2.0])]


def tree_operator(name: str) -> Op:
    op = Op(name)
    is_new = name == "TreeEnsemble"
    modes = MODES if is_new else MODES[:-1]

    def choice(options: list[str]) -> list[Any]:
        return list(range(len(options))) if is_new else options

    @op.cases(grid(targets=[3, 2] if name == "TreeEnsembleClassifier" else [3, 1]))
    def sums(draw: Draw, targets: int) -> Call:
        """Each example goes down each tree, and the weights of the leaves that it reaches are added up."""
        return ensemble(draw, forest(draw, targets), targets)

    @op.cases(grid(mode=modes, split=[1.0, -0.5]))
    def comparisons(draw: Draw, mode: str, split: float) -> Call:
        """Each mode compares the feature with the split as its name says, at equality too."""
        return ensemble(draw, stumps(draw, mode, split), x=draw.array(np.arange(-2, 3)[:, None]))

    @op.cases(types=LEAD)
    def mixed_modes(draw: Draw) -> Call:
        """Each node has a mode of its own."""
        return ensemble(draw, forest(draw, 3, depth=4, modes=modes))

    @op.cases(grid(mode=modes, tracks_true=[1, 0, None]), types=LEAD)
    def missing(draw: Draw, mode: str, tracks_true: int | None) -> Call:
        """NaN takes the branch that the node names, by default the false one, whatever the comparison."""
        x = draw.array([[np.nan], [np.inf], [-np.inf], [1.0]])
        omitted: dict[str, Any] = {"nodes_missing_value_tracks_true": None} if tracks_true is None else {}
        return ensemble(draw, stumps(draw, mode, 1.0, tracks_true or 0), x=x, **omitted)

    @op.cases(types=FLOATS)
    def missing_by_node(draw: Draw) -> Call:
        """Each node has its own direction for NaN."""
        x = examples(draw)
        x.reshape(-1)[::2] = np.nan
        return ensemble(draw, forest(draw, 3, depth=3), x=x)

    @op.cases(types=FLOATS)
    def beside_the_split(draw: Draw) -> Call:
        """A feature is compared with all of its bits."""
        return ensemble(draw, stumps(draw, "LEQ", 1.0), x=draw.array([[1.0], [1 + epsilon(draw.dtype)]]))

    @op.cases(
        grid(post_transform=choice(TRANSFORMS), targets=[3, 2 if "Classifier" in name else 1]), types=LEAD
    )
    def transforms(draw: Draw, post_transform: Any, targets: int) -> Call:
        """The transform is applied to each row of scores, however short."""
        return ensemble(draw, forest(draw, targets), targets, post_transform=post_transform)

    @op.cases(
        grid(size={"one-row": (1, 3), "no-rows": (0, 3), "many-rows": (200, 3), "many-trees": (3, 90)}),
        types=LEAD,
    )
    def sizes(draw: Draw, size: tuple[int, int]) -> Call:
        """There may be any number of examples and trees."""
        return ensemble(draw, forest(draw, 3, size[1]), x=examples(draw, size[0]))

    @op.cases(types=LEAD)
    def sparse_votes(draw: Draw) -> Call:
        """A tree may be a single leaf, and a target that gets no vote scores zero."""
        return ensemble(draw, [{2: 0.125}, Branch("LEQ", 0, 0.0, {0: 0.75}, {1: 0.5})], 4)

    @op.cases(types=LEAD)
    def hitrates(draw: Draw) -> Call:
        """Hit rates are a hint, and change nothing."""
        made = ensemble(draw, forest(draw, 3))
        rates = draw.uniform((len(made.named["nodes_featureids"]),), 0, 1)
        return call(
            *made.inputs,
            outputs=made.outputs,
            nodes_hitrates=rates if is_new else rates.tolist(),
            **made.named,
        )

    if name != "TreeEnsembleClassifier":

        @op.cases(grid(aggregate_function=choice(AGGREGATES), targets=[1, 2]))
        def aggregates(draw: Draw, aggregate_function: Any, targets: int) -> Call:
            """The votes for a target are averaged or added, or the least or greatest is taken."""
            return ensemble(draw, forest(draw, targets), targets, aggregate_function=aggregate_function)

    if not is_new:
        prefix = "class" if "Classifier" in name else "target"

        @op.cases(grid(post_transform=["NONE", "SOFTMAX"], targets=[3, 2]), types=LEAD)
        def base_values(draw: Draw, post_transform: str, targets: int) -> Call:
            """The base values are added to the scores before the transform, and before the top class is found."""
            base = [-0.5, -0.75, 0.125][:targets]
            return ensemble(
                draw, forest(draw, targets), targets, base_values=base, post_transform=post_transform
            )

        @op.cases(since=3, types={"float64"})
        def as_tensors(draw: Draw) -> Call:
            """Splits, weights and base values may be tensors of float64, and the splits keep all their bits."""
            split = 1 + 2.0**-40
            attributes = encoded(draw, stumps(draw, "LT", split), 3)
            attributes |= {"base_values": [0.5, 0.375, -1.0], "nodes_hitrates": [1.0, 0.5, 0.5]}
            for field in ("nodes_values", "nodes_hitrates", "base_values", f"{prefix}_weights"):
                attributes[f"{field}_as_tensor"] = draw.array(attributes.pop(field))
            return call(draw.array([[1.0], [split], [2.0]]), **attributes)

    return op


new, regressor, classifier = map(
    tree_operator, ("TreeEnsemble", "TreeEnsembleRegressor", "TreeEnsembleClassifier")
)


@new.cases()
def membership(draw: Draw) -> Call:
    """The sets are listed in the order of their nodes, and each ends at a NaN."""
    return ensemble(draw, forest(draw, 2, depth=3, modes=["MEMBER", "MEMBER", "LT"]), 2)


@regressor.cases(grid(aggregate_function=AGGREGATES), since=3, types=LEAD)
def base_after_aggregate(draw: Draw, aggregate_function: str) -> Call:
    """The base values are added after the votes are aggregated."""
    return ensemble(draw, forest(draw, 2), 2, aggregate_function=aggregate_function, base_values=[2.0, -3.0])


@classifier.cases(grid(labels=Types("T2"), classes=[4, 2]))
def label_types(draw: Draw, labels: DType, classes: int) -> Call:
    """The label is the listed one of the class with the highest score."""
    return ensemble(draw, forest(draw, classes), classes, labels=labels)


@classifier.cases(grid(post_transform=["NONE", "LOGISTIC"]), types=LEAD)
def one_score(draw: Draw, post_transform: str) -> Call:
    """Two classes may have votes for only one of them."""
    return ensemble(draw, forest(draw, 1), 2, post_transform=post_transform)
