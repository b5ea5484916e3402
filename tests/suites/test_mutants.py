"""Deliberately wrong backends must be caught. Each is the oracle with one fault put in."""

from itertools import pairwise
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
import pytest

from onnx_conformance.cases import Op
from onnx_conformance.cases.catalogue import families
from onnx_conformance.cases.suites import versions_of
from onnx_conformance.judging.models import judge
from onnx_conformance.oracle import best_values
from onnx_conformance.oracle.meanings import meaning_of
from onnx_conformance.results.verdicts import FAILURES
from onnx_conformance.workers.worker import Reply

NO_EFFECT = {
    "a hint": "consumed_inputs chunk_size nodes_hitrates nodes_hitrates_as_tensor",
    "no generator is specified": "seed",
    "it repeats what the inputs or the outputs say": """
        Conv.kernel_shape ConvInteger.kernel_shape ConvTranspose.kernel_shape DeformConv.kernel_shape
        QLinearConv.kernel_shape hidden_size output_sequence is_test spatial inputdimensions num_outputs
        vendor/FusedConv.kernel_shape vendor/NhwcConv.kernel_shape vendor/RotaryEmbedding.rotary_embedding_dim
        mask_index_type
    """,
    "it only permits something": "Gemm.broadcast TopK.sorted OneHotEncoder.zeros",
    "it only names the type of a value that is empty": "SequenceEmpty.dtype Optional.type",
    "without it the mutant is no less accurate": "softmax_precision Range.stash_type accuracy_level",
    "the versions agree wherever the older is settled": "MeanVarianceNormalization.v13 OneHot.v9 PRelu.v6 Tile.v1",
    "the values are not read, or only their class is": """
        EyeLike.* Shape.* Size.* OptionalHasElement.* IsNaN.* NonZero.int64 RandomNormalLike.int64
        RandomUniformLike.int64 Erf.int64 Gradient.int64
    """,
    "the number is a size": "BlackmanWindow.int64 HammingWindow.int64 HannWindow.int64 MelWeightMatrix.int64",
    "the result is computed as a float, or in float32": """
        GridSample.int64 ReduceL2.int64 ReduceLogSum.int64 ReduceLogSumExp.int64 DequantizePacked.float64
        FeatureVectorizer.* LinearClassifier.* LinearRegressor.* Normalizer.* SVMClassifier.* SVMRegressor.* Scaler.*
    """,
}
"""By reason, the faults that cannot change a result: an attribute, a type (`*` is any) or a version."""

SURVIVORS = {
    "the text does not say what it does": """
        Upsample.mode LSTM.input_forget LinearClassifier.multi_class SVMRegressor.one_class StringNormalizer.locale
        vendor/DynamicQuantizeLSTM.input_forget vendor/RotaryEmbedding.scale vendor/SkipGroupNorm.channels_last
    """,
    "the oracle has no meaning for it, so no case has it": """
        vendor/Attention.do_rotary vendor/Attention.past_present_share_buffer vendor/Attention.rotary_embedding_dim
        vendor/GroupQueryAttention.k_norm_epsilon vendor/GroupQueryAttention.k_quant_type
        vendor/GroupQueryAttention.kv_cache_bit_width vendor/GroupQueryAttention.q_norm_epsilon
        vendor/GroupQueryAttention.qk_norm_epsilon vendor/GroupQueryAttention.qk_output
        vendor/GroupQueryAttention.sliding_window_cache vendor/GroupQueryAttention.v_quant_type
        vendor/MatMulNBits.weight_prepacked vendor/MoE.swiglu_limit_after_activation vendor/MoE.use_sparse_mixer
        vendor/QAttention.do_rotary vendor/QAttention.past_present_share_buffer
        vendor/RotaryEmbedding.is_packed_batching
    """,
    "the text and the function body disagree": "CastLike.round_mode",
    "no sample of a useful size shows it": "Bernoulli.float64 Bernoulli.float32",
    "the text does not say in which type integers meet a threshold": """
        TreeEnsembleClassifier.int64 TreeEnsembleRegressor.int64
    """,
}
"""By reason, the mutants that are real and that no fair case catches."""

RAISERS = {
    "it raises on every case that has the attribute or the version": """
        Attention.kv_num_heads Attention.q_num_heads CategoryMapper.cats_int64s CategoryMapper.cats_strings
        Col2Im.dilations Col2Im.strides Constant.sparse_value Constant.value Constant.value_float
        Constant.value_floats Constant.value_int Constant.value_ints Constant.value_string Constant.value_strings
        DequantizeLinear.block_size Gradient.zs Imputer.imputed_value_int64s LabelEncoder.classes_strings
        LabelEncoder.keys_floats LabelEncoder.keys_int64s LabelEncoder.keys_strings LabelEncoder.keys_tensor
        LabelEncoder.values_floats LabelEncoder.values_int64s LabelEncoder.values_strings LabelEncoder.values_tensor
        LabelEncoder.v1 LinearClassifier.classlabels_ints LinearClassifier.classlabels_strings
        LinearRegressor.coefficients OneHotEncoder.cats_int64s Pack.bits Pack.group_size Pack.radix Pad.v1
        QuantizeLinear.block_size Resize.axes Resize.v10 RotaryEmbedding.num_heads SVMClassifier.classlabels_ints
        SVMClassifier.classlabels_strings SVMClassifier.coefficients SVMClassifier.support_vectors
        SVMRegressor.coefficients SVMRegressor.support_vectors TfIdfVectorizer.pool_int64s
        TfIdfVectorizer.pool_strings TreeEnsembleClassifier.class_ids TreeEnsembleClassifier.class_nodeids
        TreeEnsembleClassifier.class_treeids TreeEnsembleClassifier.class_weights
        TreeEnsembleClassifier.class_weights_as_tensor TreeEnsembleClassifier.classlabels_int64s
        TreeEnsembleClassifier.classlabels_strings TreeEnsembleClassifier.nodes_falsenodeids
        TreeEnsembleClassifier.nodes_featureids TreeEnsembleClassifier.nodes_modes
        TreeEnsembleClassifier.nodes_nodeids TreeEnsembleClassifier.nodes_treeids
        TreeEnsembleClassifier.nodes_truenodeids TreeEnsembleClassifier.nodes_values_as_tensor
        TreeEnsembleRegressor.nodes_falsenodeids TreeEnsembleRegressor.nodes_featureids
        TreeEnsembleRegressor.nodes_modes TreeEnsembleRegressor.nodes_nodeids TreeEnsembleRegressor.nodes_treeids
        TreeEnsembleRegressor.nodes_truenodeids TreeEnsembleRegressor.nodes_values_as_tensor
        TreeEnsembleRegressor.target_ids TreeEnsembleRegressor.target_nodeids TreeEnsembleRegressor.target_treeids
        TreeEnsembleRegressor.target_weights TreeEnsembleRegressor.target_weights_as_tensor Unpack.bits
        Unpack.group_size Unpack.radix Upsample.v1 vendor/FusedConv.activation_params
        vendor/FusedGemm.activation_alpha vendor/FusedGemm.activation_beta vendor/FusedGemm.activation_gamma
    """,
    "it raises on the cases in which the fault matters, mostly because shapes do not fit": """
        And.axis And.broadcast BatchNormalization.training_mode BatchNormalization.v9 Col2Im.pads Conv.group
        ConvInteger.group DeformConv.group DeformConv.offset_group Dropout.v10 GRU.layout GatherElements.axis
        Gemm.transA Gemm.transB GroupedMatMul.transB LSTM.layout LinearAttention.update_rule
        LinearAttention.v_num_heads QLinearConv.group RNN.layout ReverseSequence.batch_axis
        ReverseSequence.time_axis RotaryEmbedding.rotary_embedding_dim Scan.scan_input_axes Scatter.axis
        TensorScatter.axis TensorScatter.mode TreeEnsembleClassifier.nodes_values TreeEnsembleRegressor.nodes_values
        Xor.axis Xor.broadcast ZipMap.classlabels_int64s ZipMap.classlabels_strings
        vendor/FusedConv.group vendor/GatherBlockQuantized.quantize_axis vendor/MoE.swiglu_fusion vendor/NhwcConv.group
    """,
}
"""By reason, the mutants that give no wrong answer because they give none. No verdict catches them."""


def names(by_reason):
    return {name for text in by_reason.values() for name in text.split()}


def nodes_of(model, operator):
    return [node for node in model.graph.node if node.op_type == operator]


def remove(node, attribute):
    given = [a.name for a in node.attribute]
    return attribute in given and node.attribute.pop(given.index(attribute))


def ignoring(operator, attribute):
    def backend(model, feeds):
        had_it = [remove(node, attribute) for node in nodes_of(model, operator)]
        return best_values(model, feeds) if any(had_it) else None

    return backend


def through(wide, narrow):
    def squeezed(value):
        if isinstance(value, list):
            return [squeezed(item) for item in value]
        is_wide = isinstance(value, np.ndarray) and value.dtype == wide
        return value.astype(narrow).astype(wide) if is_wide else value

    return lambda model, feeds: squeezed(best_values(model, {name: squeezed(x) for name, x in feeds.items()}))


def patching(target, replacement):
    def backend(model, feeds):
        with mock.patch(target, replacement):
            return best_values(model, feeds)

    return backend


def at_version(schema):
    def backend(model, feeds):
        [opset] = [opset for opset in model.opset_import if opset.domain == schema.domain]
        opset.version = schema.version
        for node in nodes_of(model, schema.name):
            for attribute in {a.name for a in node.attribute} - {*schema.attributes, *dict(schema.inputs)}:
                remove(node, attribute)
        return best_values(model, feeds)

    return backend


def half_away(x):
    return np.copysign(np.floor(np.abs(x) + 0.5), x)


def erf_by_tanh(x):
    return np.tanh(2 / np.sqrt(np.pi) * (x + 0.08943 * x**3))


def title(op):
    return f"vendor/{op.operator}" if op.suite == "vendor" else op.operator


def faults(op):
    """Each fault's name, which cases could show it, and the backend that has it."""
    name, versions = op.operator, versions_of(op.suite, op.operator)
    optional = {
        a for schema in versions for a, formal in schema.raw.attributes.items() if not formal.required
    }
    for attribute in sorted(optional):
        yield attribute, lambda ref, a=attribute: a in ref.schema.attributes, ignoring(name, attribute)
    types = {ref.type for ref in op.refs("core")}
    for wide, narrow in (("float64", "float32"), ("float32", "float16"), ("int64", "float64")):
        if wide in types and f"{title(op)}.*" not in names(NO_EFFECT):
            yield wide, lambda ref, wide=wide: ref.type == wide, through(wide, narrow)
    if name in ("Round", "Cast", "QuantizeLinear", "DynamicQuantizeLinear"):
        yield "half-away", lambda _: True, patching("numpy.rint", half_away)
    if name in ("Erf", "Gelu", "GeGLU", "BiasGelu", "BiasSplitGelu"):
        yield "tanh-for-erf", lambda _: True, patching("math.erf", erf_by_tanh)
    for old, new in pairwise(versions):
        has_changed = meaning_of(old) is not meaning_of(new) or (name, old.version) in CHANGED_IN_PLACE
        if has_changed and not old.deprecated:
            yield f"v{old.version}", lambda ref, old=old: ref.schema is old, at_version(new)


def mutants(op):
    return {
        f"{title(op)}.{fault}": parts
        for fault, *parts in faults(op)
        if not {fault, f"{title(op)}.{fault}"} & names(NO_EFFECT)
    }


CHANGED_IN_PLACE = {
    ("Add", 6),
    ("Sub", 6),
    ("Mul", 6),
    ("Div", 6),
    ("Pow", 1),
    ("Selu", 1),
    ("Cast", 23),
    ("RoiAlign", 10),
}


def fate(refs, backend, built):
    """An exception is no catch: it shows that the oracle cannot run such a model, and nothing about the cases."""
    has_raised = False
    for ref in refs:
        case = built[ref.id] = built.get(ref.id) or ref.build()
        if case.unspecified:
            continue
        try:
            with np.errstate(all="ignore"):
                outputs = backend(onnx.load_from_string(case.model_bytes), case.feeds[0])
        except Exception:
            has_raised = True
            continue
        if outputs is not None and judge(case, Reply("outputs", outputs=[outputs])).status in FAILURES:
            return "caught"
    return "raises" if has_raised else "survives"


def listed_fate(name):
    return "raises" if name in names(RAISERS) else "survives" if name in names(SURVIVORS) else "caught"


OPERATORS = [op for op in families() if op.suite in ("operators", "vendor")]


@pytest.mark.parametrize("op", OPERATORS, ids=title)
@pytest.mark.slow
def test_a_verdict_catches_every_mutant_but_those_listed(op, pytestconfig):
    """That a listed one is not caught takes all its cases to show, so it waits for `--slow`."""
    own = [family for family in families() if isinstance(family, Op) and title(family) == title(op)]
    refs = sorted((ref for family in own for ref in family.refs("full")), key=lambda ref: ref.level)
    built = {}
    fates = {
        name: fate(filter(concerns, refs), backend, built)
        for name, (concerns, backend) in mutants(op).items()
        if pytestconfig.getoption("--slow") or listed_fate(name) == "caught"
    }
    assert fates == {name: listed_fate(name) for name in fates}


def test_an_exception_is_no_catch():
    def broken(model, feeds):
        raise ValueError

    assert fate(OPERATORS[0].refs("smoke"), broken, {}) == "raises"


def test_every_listed_mutant_exists():
    assert names(SURVIVORS) | names(RAISERS) <= {name for op in OPERATORS for name in mutants(op)}


@pytest.mark.parametrize(("suite", "page"), [("operators", "suites.md"), ("vendor", "vendor.md")])
def test_the_published_figure_is_the_count(suite, page):
    fates = [listed_fate(name) for op in OPERATORS if op.suite == suite for name in mutants(op)]
    caught = fates.count("caught")
    figure = (
        f"a verdict catches {caught} of {len(fates)} ({caught / len(fates):.1%}). "
        f"Another {fates.count('raises')} only raise an exception, and {fates.count('survives')} pass every case"
    )
    assert figure in (Path(__file__).parents[2] / "docs" / page).read_text()
