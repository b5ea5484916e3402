"""The tree ensembles of ai.onnx.ml. Both encodings are read into one forest."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from onnx_conformance.oracle.accuracy import Bounded, carry, rounded, summed, unspecified
from onnx_conformance.oracle.meanings import Real, defines
from onnx_conformance.oracle.operators.ml_models import both_classes, labels_of, top_class, transformed
from onnx_conformance.spec.schemas import ML
from onnx_conformance.spec.types import Array

_MODES = (
    "BRANCH_LEQ",
    "BRANCH_LT",
    "BRANCH_GTE",
    "BRANCH_GT",
    "BRANCH_EQ",
    "BRANCH_NEQ",
    "BRANCH_MEMBER",
    "LEAF",
)
_LEAF = _MODES.index("LEAF")


@dataclass(frozen=True)
class _Forest:
    """Nodes by position. A position beyond the arrays is a leaf too."""

    roots: Array
    modes: Array
    features: Array
    splits: Array
    if_true: Array
    if_false: Array
    missing_is_true: Array
    members: dict[int, Array] = field(default_factory=dict)

    def leaves(self, x: Array) -> Array:
        """The position at which each row of the input leaves each tree."""
        at = np.tile(self.roots, (len(x), 1))
        is_branch = np.append(self.modes != _LEAF, False)
        for _ in range(len(self.modes) + 1):
            rows, trees = np.nonzero(is_branch[np.minimum(at, len(self.modes))])
            if not rows.size:
                return at
            node = at[rows, trees]
            value, split = x[rows, self.features[node]], self.splits[node]
            is_member = np.zeros(len(node), bool)
            for position in self.members.keys() & node.tolist():
                is_member |= (node == position) & np.isin(value, self.members[position])
            tests = [value <= split, value < split, value >= split, value > split, value == split]
            holds = np.choose(self.modes[node], [*tests, value != split, is_member])
            holds = np.where(np.isnan(value), self.missing_is_true[node], holds)
            at[rows, trees] = np.where(holds, self.if_true[node], self.if_false[node])
        raise ValueError("a tree has a cycle")


def _aggregated(
    leaves: Array, votes: tuple[Any, Any, Any], targets: int, function: str, base: Any
) -> Bounded:
    """Each target's score. `votes` holds each vote's leaf, target and weight."""
    voters, voted, weights = np.array(votes[0], int), np.array(votes[1], int), np.array(votes[2], float)

    def over_trees(combine: np.ufunc, values: Array | float, start: float = 0) -> Array:
        table = np.full((max(leaves.max(initial=0), voters.max(initial=0)) + 1, targets), start, float)
        combine.at(table, (voters, voted), values)
        return combine.reduce(table[leaves], 1, initial=start)

    trees, counts = leaves.shape[1], over_trees(np.add, 1)
    if function in ("MIN", "MAX"):
        unspecified("the least or greatest of no votes", counts == 0)
        combine, start = (np.minimum, np.inf) if function == "MIN" else (np.maximum, -np.inf)
        extreme = np.where(counts == 0, 0, over_trees(combine, weights, start))
        return rounded(extreme + base, cancels=np.abs(extreme) + np.abs(base))
    total, size = over_trees(np.add, weights), over_trees(np.add, np.abs(weights))
    if function == "AVERAGE":
        unspecified("whether an average is over the trees or the votes", (counts != trees) & (total != 0))
        total, size = total / trees, size / trees
    return summed(total + base, size + np.abs(base), int(counts.max(initial=0)) + 2)


@defines("TreeEnsemble", domain=ML)
def tree_ensemble(
    x: Real, *, aggregate_function: int, n_targets: int | None, post_transform: int, **a: Any
) -> Bounded:
    modes = a["nodes_modes"].astype(int)
    count = len(modes)
    listed = np.asarray(a.get("membership_values", []), np.float64)
    sets = np.split(listed, np.flatnonzero(np.isnan(listed)))
    forest = _Forest(
        roots=np.array(a["tree_roots"], int),
        modes=modes,
        features=np.array(a["nodes_featureids"]),
        splits=a["nodes_splits"].astype(np.float64),
        if_true=np.array(a["nodes_truenodeids"]) + count * np.array(a["nodes_trueleafs"], bool),
        if_false=np.array(a["nodes_falsenodeids"]) + count * np.array(a["nodes_falseleafs"], bool),
        missing_is_true=np.array(a.get("nodes_missing_value_tracks_true") or [0] * count, bool),
        members=dict(
            zip(np.flatnonzero(modes == _MODES.index("BRANCH_MEMBER")).tolist(), sets, strict=False)
        ),
    )
    voted = a["leaf_targetids"]
    unspecified("an absent number of targets", n_targets is None)
    scores = _aggregated(
        forest.leaves(x),
        (count + np.arange(len(voted)), voted, a["leaf_weights"]),
        n_targets or max(voted) + 1,
        ("AVERAGE", "SUM", "MIN", "MAX")[aggregate_function],
        0,
    )
    return transformed(scores, ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT")[post_transform])


def _reals(attributes: dict[str, Any], name: str) -> Array:
    return np.asarray(attributes.get(f"{name}_as_tensor", attributes.get(name, [])), np.float64).reshape(-1)


def _scores_by_ids(x: Array, a: dict[str, Any], prefix: str, targets: int, base: Array) -> Bounded:
    """The older encoding names a node by its tree and its id. A root is a node that is nobody's child."""
    trees = a["nodes_treeids"]
    position = {key: index for index, key in enumerate(zip(trees, a["nodes_nodeids"], strict=True))}
    modes = np.array([_MODES.index(mode) for mode in a["nodes_modes"]])
    if_true, if_false = (
        np.array([position.get(key, -1) for key in zip(trees, a[name], strict=True)])
        for name in ("nodes_truenodeids", "nodes_falsenodeids")
    )
    orphans = np.setdiff1d(np.arange(len(trees)), [if_true[modes != _LEAF], if_false[modes != _LEAF]])
    roots = {trees[index]: index for index in orphans[::-1]}
    forest = _Forest(
        roots=np.array(sorted(roots.values())),
        modes=modes,
        features=np.array(a["nodes_featureids"]),
        splits=_reals(a, "nodes_values"),
        if_true=if_true,
        if_false=if_false,
        missing_is_true=np.array(a.get("nodes_missing_value_tracks_true") or [0] * len(trees), bool),
    )
    voters = [position[key] for key in zip(a[f"{prefix}_treeids"], a[f"{prefix}_nodeids"], strict=True)]
    votes = voters, a[f"{prefix}_ids"], _reals(a, f"{prefix}_weights")
    function = a.get("aggregate_function", "SUM")
    return _aggregated(forest.leaves(np.atleast_2d(x)), votes, targets, function, base if base.size else 0)


@defines("TreeEnsembleRegressor", domain=ML)
def tree_ensemble_regressor(x: Real, *, n_targets: int | None, post_transform: str, **a: Any) -> Bounded:
    unspecified("an absent number of targets", n_targets is None)
    scores = _scores_by_ids(x, a, "target", n_targets or max(a["target_ids"]) + 1, _reals(a, "base_values"))
    return transformed(scores, post_transform)


@defines("TreeEnsembleClassifier", domain=ML)
def tree_ensemble_classifier(x: Real, *, post_transform: str, **a: Any) -> tuple[Bounded, Bounded]:
    labels, base = labels_of(a), _reals(a, "base_values")
    if len(labels) == 2 and len(set(a["class_ids"])) == 1:
        score = _scores_by_ids(x, a | {"class_ids": [0] * len(a["class_ids"])}, "class", 1, base[-1:])
        is_probability = post_transform in ("NONE", "PROBIT") and (_reals(a, "class_weights") >= 0).all()
        scores = both_classes(score, float(is_probability))
    else:
        scores = _scores_by_ids(x, a, "class", len(labels), base)
    return top_class(labels, carry(scores)), transformed(scores, post_transform)
