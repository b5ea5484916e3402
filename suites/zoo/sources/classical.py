"""Pipelines of scikit-learn, XGBoost and LightGBM."""

from typing import Any

from ..architectures import declare
from ..recipes import Export, Recipe, Source

CALLS = {
    "tabular-classification": "predict predict_proba",
    "tabular-regression": "predict",
    "clustering": "predict transform",
    "anomaly-detection": "predict decision_function",
}
CLASSES, NUMBERS, CLUSTERS, ANOMALIES = CALLS


def step(path: str, **configuration: Any) -> str:
    return f"estimator({path!r}, **{configuration!r})"


def fitted(
    name: str,
    family: str,
    task: str,
    opset: int,
    *steps: str,
    library: str = "scikit-learn",
    inputs: str = "table",
) -> Recipe:
    network = steps[0] if len(steps) == 1 else f"pipeline({', '.join(steps)})"
    export = Export("skl2onnx" if library == "scikit-learn" else "onnxmltools", opset)
    source = Source(library, "sklearn", ("seeds", "estimators"))
    return Recipe(
        name, source, family, task, network, f"{inputs}(2 * batch * length)", repr(CALLS[task]), (export,)
    )


SCALER, LOGISTIC = (
    step("sklearn.preprocessing.StandardScaler"),
    step("sklearn.linear_model.LogisticRegression"),
)
BY_COLUMN = f"""estimator('sklearn.compose.ColumnTransformer', [
    ('numbers', pipeline({step("sklearn.impute.SimpleImputer")}, {SCALER}), ['age', 'fare']),
    ('categories', {step("sklearn.preprocessing.OneHotEncoder", handle_unknown="ignore")}, ['port'])])"""
TREES: dict[str, Any] = {"n_estimators": 6, "max_depth": 4}

declare(
    fitted("TabularPipeline", "linear", CLASSES, 17, BY_COLUMN, LOGISTIC, inputs="columns"),
    fitted(
        "PcaLogistic",
        "linear",
        CLASSES,
        15,
        SCALER,
        step("sklearn.decomposition.PCA", n_components=4),
        LOGISTIC,
    ),
    fitted(
        "PolynomialRidge",
        "linear",
        NUMBERS,
        18,
        step("sklearn.preprocessing.PolynomialFeatures"),
        step("sklearn.linear_model.Ridge"),
    ),
    fitted("NaiveBayes", "linear", CLASSES, 13, step("sklearn.naive_bayes.GaussianNB")),
    fitted(
        "Perceptron",
        "mlp",
        NUMBERS,
        17,
        step("sklearn.preprocessing.MinMaxScaler"),
        step("sklearn.neural_network.MLPRegressor", hidden_layer_sizes=(16, 8), max_iter=40),
    ),
    fitted("SupportVectors", "kernel", NUMBERS, 15, SCALER, step("sklearn.svm.SVR")),
    fitted(
        "NearestNeighbours",
        "kernel",
        NUMBERS,
        17,
        SCALER,
        step("sklearn.neighbors.KNeighborsRegressor", n_neighbors=3),
    ),
    fitted("KMeans", "kernel", CLUSTERS, 18, SCALER, step("sklearn.cluster.KMeans", n_clusters=4)),
    fitted("RandomForest", "trees", CLASSES, 17, step("sklearn.ensemble.RandomForestClassifier", **TREES)),
    fitted(
        "GradientBoosting", "trees", NUMBERS, 15, step("sklearn.ensemble.GradientBoostingRegressor", **TREES)
    ),
    fitted(
        "IsolationForest",
        "trees",
        ANOMALIES,
        17,
        step("sklearn.ensemble.IsolationForest", n_estimators=3, max_samples=32),
    ),
    fitted(
        "XgboostClassifier",
        "trees",
        CLASSES,
        15,
        step("xgboost.XGBClassifier", n_jobs=1, **TREES),
        library="xgboost",
    ),
    fitted(
        "XgboostRegressor",
        "trees",
        NUMBERS,
        15,
        step("xgboost.XGBRegressor", n_jobs=1, **TREES),
        library="xgboost",
    ),
    fitted(
        "LightGbmClassifier",
        "trees",
        CLASSES,
        15,
        step("lightgbm.LGBMClassifier", n_jobs=1, verbose=-1, **TREES),
        library="lightgbm",
    ),
    fitted(
        "LightGbmRegressor",
        "trees",
        NUMBERS,
        15,
        step("lightgbm.LGBMRegressor", n_jobs=1, verbose=-1, **TREES),
        library="lightgbm",
    ),
)
