"""Classical ML and data preparation: the estimators that the index lists, pipelines over DataFrames, and text."""

import re
from collections.abc import Iterator

from onnx_conformance.cases.scripts import Script

from .index import index
from .writing import group, suffix

REQUIREMENT = (
    "The model gives the fitted estimator's answers on rows that it has not seen, at any batch size."
)

_TARGETS = {
    "classifier": "np.digitize(score, np.quantile(score, [0.33, 0.66]))",
    "binary": "(score > np.median(score)).astype(np.int64)",
    "named": "np.array(['low', 'mid', 'high'])[np.digitize(score, np.quantile(score, [0.33, 0.66]))]",
    "labels": "np.stack([score > np.median(score), X[:, 2] > 0], axis=1).astype(np.int64)",
    "regressor": "score",
    "positive": "np.exp(score / 4)",
    "several": "np.stack([score, X[:, 2] - score], axis=1)",
}
_TARGETS["transformer"] = _TARGETS["other"] = _TARGETS["classifier"]
_CLASSIFIES = ("classifier", "binary", "named", "labels")
_PROBABILITIES = '["predict", "predict_proba" if hasattr(program, "predict_proba") else "decision_function"]'


def fitted(
    module: str, call: str, kind: str, rows: str = "normal(n, 4)", methods: str = "", fit: str = ""
) -> str:
    """An estimator, fitted to 90 `rows` and a target of that `kind`. `fit` replaces the rows that it learns from."""
    methods = methods or (
        _PROBABILITIES if kind in _CLASSIFIES else '["transform"]' if kind == "transformer" else '["predict"]'
    )
    return (
        f"from {module} import {call.partition('(')[0]}\n"
        f"np.random.seed(0)\nn = 90\nX = {fit or rows}\n"
        "score = np.nan_to_num(X) @ [2.0, -1.0, 0.5, 0.0] + rng.normal(0, 0.3, n)\n"
        f"program = {call}.fit(X, {_TARGETS[kind]})\nmethods = {methods}\n"
        f"inputs = [({rows},) for n in (7, 24, 1)]\n"
    )


_LINEAR, _LOGISTIC = "linear_model.Ridge()", "linear_model.LogisticRegression()"
_SCALER, _TREE = "preprocessing.StandardScaler()", "tree.DecisionTree{}(max_depth=3)"
_FOREST = ["n_estimators=5"]

# The arguments of the estimators that need some, or whose options change their arithmetic. The first is in core.
_ARGUMENTS: dict[str, list[str]] = {
    **{
        f"{name}{kind}": _FOREST
        for name in ("AdaBoost", "Bagging", "ExtraTrees", "GradientBoosting", "RandomForest")
        for kind in ("Classifier", "Regressor")
    },
    **{f"HistGradientBoosting{kind}": ["max_iter=5"] for kind in ("Classifier", "Regressor")},
    **{name: [_LOGISTIC] for name in ("OneVsOneClassifier", "OneVsRestClassifier", "MultiOutputClassifier")},
    **{name: [_LOGISTIC] for name in ("RFE", "RFECV", "SelectFromModel", "TunedThresholdClassifierCV")},
    **{
        name: ["", *(f"kernel='{k}'" for k in ("linear", "poly", "sigmoid"))]
        for name in ("SVR", "NuSVR", "OneClassSVM")
    },
    **{name: ["", "probability=True", "kernel='poly'"] for name in ("SVC", "NuSVC")},
    **{f"KNeighbors{kind}": ["", "weights='distance'", "p=1"] for kind in ("Classifier", "Regressor")},
    **{f"RadiusNeighbors{kind}": ["radius=3.0"] for kind in ("Classifier", "Regressor")},
    "GaussianMixture": ["2", "2, covariance_type='diag'"],
    **{name: ["3"] for name in ("KMeans", "MiniBatchKMeans", "GaussianRandomProjection")},
    **{name: ["2", "2, whiten=True"] for name in ("PCA", "IncrementalPCA")},
    "StackingClassifier": [f"[('a', {_LOGISTIC}), ('b', {_TREE.format('Classifier')})]"],
    **{
        f"{way}Regressor": [f"[('a', {_LINEAR}), ('b', {_TREE.format('Regressor')})]"]
        for way in ("Stacking", "Voting")
    },
    "BayesianGaussianMixture": ["n_components=2"],
    "Binarizer": ["threshold=0.5"],
    "CalibratedClassifierCV": [f"{_LOGISTIC}, cv=2", f"{_LOGISTIC}, cv=2, method='isotonic'"],
    "ColumnTransformer": [f"[('a', {_SCALER}, [0, 2]), ('b', 'passthrough', [3])]"],
    "ElasticNet": ["0.1"],
    "FeatureUnion": [f"[('a', {_SCALER}), ('b', decomposition.PCA(2))]"],
    "GaussianProcessRegressor": ["alpha=0.1"],
    "GenericUnivariateSelect": ["mode='k_best', param=2"],
    "GridSearchCV": [f"{_LINEAR}, {{'alpha': [0.1, 1]}}"],
    "IsolationForest": ["n_estimators=3"],
    "KBinsDiscretizer": ["encode='ordinal'", "encode='onehot-dense'"],
    "KernelPCA": ["2", "2, kernel='rbf'"],
    "Lasso": ["0.1"],
    "LassoLars": ["0.1"],
    "LocalOutlierFactor": ["novelty=True"],
    "MLPClassifier": ["(5,), max_iter=30"],
    "MLPRegressor": ["hidden_layer_sizes=5, max_iter=30", "activation='tanh', max_iter=30"],
    "MinMaxScaler": ["", "clip=True"],
    "MultiOutputRegressor": [_LINEAR],
    "NearestNeighbors": ["radius=None"],
    "Normalizer": ["", "norm='l1'", "norm='max'"],
    "OneHotEncoder": ["", "drop='first'", "max_categories=3"],
    "Pipeline": [f"[('a', {_SCALER}), ('b', {_LINEAR})]"],
    "PolynomialFeatures": ["", "degree=3, interaction_only=True"],
    "QuantileRegressor": ["alpha=0.01"],
    "QuantileTransformer": ["n_quantiles=10"],
    "RandomTreesEmbedding": ["n_estimators=2, max_depth=2, sparse_output=False"],
    "SGDClassifier": ["", "loss='log_loss'", "loss='modified_huber'"],
    "SelectKBest": ["k=2"],
    "SelectPercentile": ["percentile=50"],
    "SimpleImputer": ["", "strategy='median'", "add_indicator=True"],
    "StandardScaler": ["", "with_mean=False"],
    "TheilSenRegressor": ["max_subpopulation=200"],
    "VotingClassifier": [
        f"[('a', {_LOGISTIC}), ('b', {_TREE.format('Classifier')})], voting='soft', flatten_transform=False"
    ],
}
_KINDS = {
    **dict.fromkeys(("GammaRegressor", "PoissonRegressor", "TweedieRegressor"), "positive"),
    **dict.fromkeys(("GaussianProcessClassifier", "TunedThresholdClassifierCV", "TargetEncoder"), "binary"),
    **dict.fromkeys(("GridSearchCV", "Pipeline"), "regressor"),
    **{f"MultiTask{name}{cv}": "several" for name in ("ElasticNet", "Lasso") for cv in ("", "CV")},
    "MultiOutputClassifier": "labels",
    "MultiOutputRegressor": "several",
}
_METHODS = {
    **dict.fromkeys(("KMeans", "MiniBatchKMeans"), '["predict", "transform"]'),
    **dict.fromkeys(("GaussianMixture", "BayesianGaussianMixture"), '["predict", "predict_proba"]'),
    **dict.fromkeys(
        ("IsolationForest", "LocalOutlierFactor", "OneClassSVM", "SGDOneClassSVM"),
        '["predict", "decision_function"]',
    ),
    "NearestNeighbors": '["nearest"]\nprogram.nearest = lambda X: program.kneighbors(X)[::-1]  # Indices first.',
    "TargetEncoder": '["transform"]',
}
MISSING = "np.where(flags(n, 4) & flags(n, 4), np.nan, normal(n, 4))"
_ROWS = {
    **dict.fromkeys(("ComplementNB", "MultinomialNB", "TfidfTransformer"), "uniform(0, 5, n, 4).round()"),
    **dict.fromkeys(
        ("CategoricalNB", "OneHotEncoder", "OrdinalEncoder", "TargetEncoder"), "indices(4, n, 4)"
    ),
    **dict.fromkeys(("SimpleImputer", "KNNImputer"), MISSING),
}
_SMOKE = {"LinearRegression", "LogisticRegression", "StandardScaler", "PCA", "GaussianNB", "KMeans", "SVR"}

_WORDS = "np.array(['red', 'green', 'blue'], object)[indices(3, n{})]"
_SENTENCES = (
    "words = 'The cat sat on the mat and a Dog ate my homework'.split()\n\n\n"
    "def sentences(n):\n    return np.array([' '.join(rng.choice(words, 7)) + '.' for _ in range(n)], object)\n\n\n"
)
_VECTORIZERS = {
    "CountVectorizer": [
        "",
        "ngram_range=(1, 2)",
        "binary=True",
        "lowercase=False",
        "stop_words=['the', 'on']",
    ],
    "TfidfVectorizer": ["", "sublinear_tf=True", "norm='l1'", "use_idf=False", "analyzer='char'"],
}
# These take something other than a table of numbers: the type, the arguments, what they learn from, and the rows.
_UNTABULAR = {
    "LabelEncoder": ("string", "", _WORDS.format(""), _WORDS.format("")),
    "LabelBinarizer": ("int64", "", "indices(3, n)", "indices(3, n)"),
    "FeatureHasher": ("string", "8, input_type='string'", _WORDS.format(", 1"), _WORDS.format(", 1")),
    "KernelCenterer": ("float32", "", "definite(4)", "normal(n, 4)"),
}
_SUBMODULES = "from sklearn import {}\n"

_FRAME = """import pandas as pd


def frame(n, cities=("Lima", "Oslo", "Pune", "")):
    return {
        "age": np.where(flags(n, 1) & flags(n, 1), np.nan, uniform(18, 80, n, 1)),
        "city": np.array(cities, object)[indices(len(cities), n, 1)],
        "income": normal(n, 1),
        "rooms": indices(3, n, 1),
        "size": np.array(["S", "M", "L"], object)[indices(3, n, 1)],
    }


np.random.seed(0)
X = pd.DataFrame({name: column.ravel() for name, column in frame(90).items()}).astype({"size": "category"})
y = np.where(X["income"] + (X["city"] == "Oslo") > 0.3, "yes", "no")
numbers = pipeline.make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler())
columns = compose.make_column_transformer((numbers, ["age", "income"]), (%s, ["city", "size"]), (%s, ["rooms"]))
program = pipeline.make_pipeline(columns, %s).fit(X, y)
methods = %s
inputs = [(frame(7),), (frame(24%s),), (frame(1),)]
"""
_ONE_HOT, _ORDINAL = "preprocessing.OneHotEncoder(handle_unknown='ignore')", "preprocessing.OrdinalEncoder()"
_RESCALED = "preprocessing.MaxAbsScaler()"
_UNSEEN = ", ('Lima', 'Kyiv')"
_FILLED = f"pipeline.make_pipeline(impute.SimpleImputer(missing_values='', strategy='constant'), {_ONE_HOT})"
_OR_UNKNOWN = "preprocessing.OrdinalEncoder(handle_unknown='use_encoded_value', unknown_value=-1)"
_PIPELINES = {
    "strings:one_hot": (_ONE_HOT, _ONE_HOT, _LOGISTIC, _PROBABILITIES, ""),
    "strings:one_hot/unseen:true": (_ONE_HOT, _ONE_HOT, _LOGISTIC, _PROBABILITIES, _UNSEEN),
    "strings:imputed": (_FILLED, _ONE_HOT, _RESCALED, '["transform"]', ""),
    "strings:ordinal": (_ORDINAL, _ORDINAL, "ensemble.RandomForestClassifier(5)", _PROBABILITIES, ""),
    "strings:ordinal/unseen:true": (_OR_UNKNOWN, _ORDINAL, _RESCALED, '["transform"]', _UNSEEN),
    "strings:target": ("preprocessing.TargetEncoder()", _ONE_HOT, _LOGISTIC, _PROBABILITIES, ""),
}


def _entry(name: str, source: str, type_name: str = "float32", profile: str = "core") -> Script:
    used = re.findall(
        r"(?<![\w.])(compose|decomposition|ensemble|impute|linear_model|pipeline|preprocessing|tree)\.",
        source,
    )
    imports = _SUBMODULES.format(", ".join(sorted(set(used)))) if used else ""
    return Script(name, REQUIREMENT, {"sklearn": imports + source}, type_name, profile)


def _tabular(name: str, module: str, kind: str) -> Iterator[Script]:
    kind, rows, methods = _KINDS.get(name, kind), _ROWS.get(name, "normal(n, 4)"), _METHODS.get(name, "")
    lead = "int64" if rows.startswith("indices") else "float32"
    for position, arguments in enumerate(_ARGUMENTS.get(name, [""])):
        call = f"{name}({arguments})"
        label = name + (suffix(arguments) if position else "")
        source = fitted(module, call, kind, rows, methods)
        yield _entry(label, source, lead, "full" if position else "smoke" if name in _SMOKE else "core")
        if position == 0 and lead == "float32":
            yield _entry(label, source, "float64", "full")
        for other in ("binary", "named") if position == 0 and kind == "classifier" else ():
            yield _entry(f"{label}/classes:{other}", fitted(module, call, other, rows, methods), lead, "full")


def _untabular(name: str, module: str, arguments: str, learned: str, rows: str) -> str:
    return (
        f"from {module} import {name}\nn = 30\nprogram = {name}({arguments}).fit({learned})\n"
        f'methods = ["transform"]\ninputs = [({rows},) for n in (7, 24, 1)]\n'
    )


@group("Sklearn")
def sklearn() -> Iterator[Script]:
    for name, found in index()["sklearn"].items():
        module = found["module"]
        if name in _VECTORIZERS:
            for position, arguments in enumerate(_VECTORIZERS[name]):
                # Counts come out as floats, which the first program shows and the others ask for.
                given = f"dtype=np.float32, {arguments}" if position else arguments
                source = _SENTENCES + _untabular(name, module, given, "sentences(n)", "sentences(n)")
                yield _entry(name + suffix(arguments), source, "string", "full" if position > 1 else "core")
        elif name in _UNTABULAR:
            yield _entry(name, _untabular(name, module, *_UNTABULAR[name][1:]), _UNTABULAR[name][0])
        elif name != "DictVectorizer":  # It takes a map, and a script's inputs are arrays.
            yield from _tabular(name, module, found["kind"])
    for name, parts in _PIPELINES.items():
        profile = "smoke" if name == "strings:one_hot" else "core"
        yield _entry(f"Pipeline/input:dataframe/{name}", _FRAME % parts, profile=profile)
