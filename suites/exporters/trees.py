"""Trees and boosted trees, swept over their objectives, their kinds of split and leaf, and missing values."""

from collections.abc import Iterator

from onnx_conformance.cases.scripts import Script

from .classical import MISSING, REQUIREMENT, fitted
from .writing import group, suffix

_COMPLETE = "normal(n, 4)"
_SETTINGS = {
    "xgboost": "n_estimators=4, max_depth=3, n_jobs=1",
    "lightgbm": "n_estimators=4, min_child_samples=5, n_jobs=1, verbose=-1",
}

# The module, and the call with a gap for Regressor or Classifier.
_ESTIMATORS = [
    *(("sklearn.tree", f"{name}{{}}(max_depth=4)") for name in ("DecisionTree", "ExtraTree")),
    *(("sklearn.ensemble", f"{name}{{}}(5, max_depth=4)") for name in ("RandomForest", "ExtraTrees")),
    ("sklearn.ensemble", "HistGradientBoosting{}(max_iter=5)"),
    ("xgboost", f"XGB{{}}({_SETTINGS['xgboost']})"),
    ("xgboost", f"XGBRF{{}}({_SETTINGS['xgboost']})"),
    ("lightgbm", f"LGBM{{}}({_SETTINGS['lightgbm']})"),
]
# What the trees learn from, and what they are then given.
_DATA = {
    "complete": (_COMPLETE, _COMPLETE),
    "missing": (MISSING, MISSING),
    "missing_unseen": (_COMPLETE, MISSING),
    "on_thresholds": ("normal(n, 4).round()", "(normal(n, 4) * 2).round() / 2"),
}
_OPTIONS = {
    ("xgboost", "XGBRegressor"): {
        "positive": [f"objective='{name}'" for name in ("count:poisson", "reg:gamma", "reg:tweedie")],
        "binary": ["objective='reg:logistic'"],
        "several": ["multi_strategy='one_output_per_tree'", "multi_strategy='multi_output_tree'"],
        "regressor": [
            "objective='reg:absoluteerror'",
            *("booster='dart', rate_drop=0.5", "booster='gblinear'", "base_score=3.0", "missing=0.0"),
            *("tree_method='exact'", "num_parallel_tree=2"),
        ],
    },
    ("xgboost", "XGBClassifier"): {
        "binary": ["objective='binary:logistic'", "scale_pos_weight=3.0", "base_score=0.2"],
        "classifier": ["objective='multi:softmax'", "booster='dart', rate_drop=0.5"],
    },
    ("lightgbm", "LGBMRegressor"): {
        "positive": [f"objective='{name}'" for name in ("poisson", "gamma", "tweedie")],
        "regressor": [
            *(f"objective='{name}'" for name in ("quantile", "huber", "regression_l1")),
            *("linear_tree=True", "boosting_type='dart'", "zero_as_missing=True", "reg_sqrt=True"),
            "boosting_type='rf', subsample=0.7, subsample_freq=1",
        ],
    },
    ("lightgbm", "LGBMClassifier"): {
        "binary": ["objective='binary'", "sigmoid=2.0", "linear_tree=True"],
        "named": ["objective='multiclass'"],
        "classifier": ["objective='multiclassova'", "boosting_type='rf', subsample=0.7, subsample_freq=1"],
    },
}
_WITH_ZEROS = "normal(n, 4) * flags(n, 4)"
_CATEGORIES = "uniform(0, 5, n, 4).round()"


@group("Trees")
def trees() -> Iterator[Script]:
    for module, template in _ESTIMATORS:
        framework = module.partition(".")[0]
        for kind in ("regressor", "classifier"):
            call = template.format(kind.title())
            for data, (learned, given) in _DATA.items():
                sources = {framework: fitted(module, call, kind, given, fit=learned)}
                name = f"{call.partition('(')[0]}/data:{data}"
                yield Script(name, REQUIREMENT, sources, profile="smoke" if data == "complete" else "core")
                if "missing" not in data:
                    yield Script(name, REQUIREMENT, sources, "float64", "full")
    for (module, name), kinds in _OPTIONS.items():
        for kind, options in kinds.items():
            for option in options:
                rows = _WITH_ZEROS if "missing" in option else _COMPLETE
                methods = '["predict"]' * name.endswith("Regressor")
                source = fitted(module, f"{name}({_SETTINGS[module]}, {option})", kind, rows, methods)
                yield Script(name + suffix(option), REQUIREMENT, {module: source})
    categorical = {
        "lightgbm": f"LGBMRegressor({_SETTINGS['lightgbm']}, categorical_column=[0], min_data_per_group=2)",
        "xgboost": f"XGBRegressor({_SETTINGS['xgboost']}, enable_categorical=True, feature_types=list('cqqq'))",
        "sklearn.ensemble": "HistGradientBoostingRegressor(max_iter=5, categorical_features=[0])",
    }
    for module, call in categorical.items():
        sources = {module.partition(".")[0]: fitted(module, call, "regressor", _CATEGORIES)}
        yield Script(f"{call.partition('(')[0]}/data:categories", REQUIREMENT, sources)
