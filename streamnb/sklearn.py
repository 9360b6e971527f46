"""streamnb's models as a scikit-learn classifier. It needs the extra `sklearn`."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import narwhals as nw
import numpy as np

try:
    from scipy import sparse
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils import _safe_indexing, check_consistent_length, column_or_1d
    from sklearn.utils.multiclass import check_classification_targets, unique_labels
    from sklearn.utils.validation import check_array, check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "streamnb.sklearn needs scikit-learn 1.6 or later: install the extra `sklearn`"
    ) from error

from .errors import shown
from .model.frames import Array, Frame
from .model.handle import SCORING, TEXT_KINDS, Handle

__all__ = ["StreamNBClassifier"]

_SMALLEST = 1e-300  # below this, a probability no longer gives its logarithm
_CHUNK_CELLS = 1 << 20


class StreamNBClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Naive Bayes for arrays, sparse matrices, and frames of categories, numbers, text and gaps.

    Parameters
    ----------
    model
        "nb" for a `NaiveBayes`, or "blend" for the default `Blend`, which takes only `features`,
        `alpha`, `m` and `var_prior`.
    features, numeric, alpha, m, var_prior, priors, half_life, dependence, calibrate, head
        As for `NaiveBayes`. An array's features are named 0, 1, 2 and so on. `half_life` is a
        number of rows.

    Attributes
    ----------
    model_
        The streamnb model, to explain, describe or save.
    classes_
        The labels so far, in the order of `predict_proba`'s columns.
    n_features_in_, feature_names_in_
        As everywhere in scikit-learn.

    Examples
    --------
    >>> from streamnb.sklearn import StreamNBClassifier
    >>> classifier = StreamNBClassifier().fit([[1.0], [2.0], [8.0], [9.0]], ["a", "a", "b", "b"])
    >>> classifier.partial_fit([[20.0]], ["c"]).predict([[1.5], [19.0]]).tolist()
    ['a', 'c']

    """

    model_: Any
    classes_: Array
    _fitted_with: dict[str, str]

    def __init__(
        self,
        *,
        model: str = "nb",
        features: Mapping[Any, str | Sequence[float]] | None = None,
        numeric: str = "gaussian",
        alpha: float = 1.0,
        m: float | None = None,
        var_prior: float = 1.0,
        priors: str | Mapping[Any, float] | None = None,
        half_life: float | None = None,
        dependence: str | Mapping[Any, Any] | None = None,
        calibrate: bool = False,
        head: str | None = None,
    ) -> None:
        self.model = model
        self.features = features
        self.numeric = numeric
        self.alpha = alpha
        self.m = m
        self.var_prior = var_prior
        self.priors = priors
        self.half_life = half_life
        self.dependence = dependence
        self.calibrate = calibrate
        self.head = head

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.input_tags.positive_only = tags.classifier_tags.poor_score = self.numeric in TEXT_KINDS
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _new_model(self) -> Any:
        if self.model not in ("nb", "blend"):
            raise ValueError(f"model is {self.model!r}: expected 'nb' or 'blend'")
        usual = StreamNBClassifier(model=self.model).get_params()
        own = {name: getattr(self, name) for name in usual}
        changed = {name: value for name, value in own.items() if value != usual[name]}
        handle = Handle.create(self.model, changed)
        if handle.needs_time:
            raise ValueError("half_life must be a number of rows here, since rows have no times")
        return handle.model

    def _continued_model(self) -> Any:
        """The fitted model, with what `set_params` has changed since."""
        for name, value in self.get_params().items():
            if repr(value) != self._fitted_with[name]:
                if self.model != "nb" or name not in SCORING:
                    raise ValueError(
                        f"{name} has changed since the first fit: call fit, not partial_fit"
                    )
                setattr(self.model_, name, value)
        return self.model_

    def _check_columns(self, columns: list[str], reset: bool) -> None:
        """Older versions of scikit-learn do not see the names in a Polars or PyArrow frame."""
        if reset:
            self.n_features_in_, self.feature_names_in_ = len(columns), np.array(columns, object)
        expected = list(getattr(self, "feature_names_in_", columns))
        if columns != expected or len(columns) != self.n_features_in_:
            wanted = shown(expected) if columns != expected else f"{self.n_features_in_} columns"
            raise ValueError(f"X has the columns {shown(columns)}: expected {wanted}, as in fit")

    def _checked(self, X: Any, reset: bool) -> Any:
        """X with the names that the model has for its columns."""
        frame = nw.from_native(X, eager_only=True, pass_through=True)
        is_frame = isinstance(frame, nw.DataFrame)
        if is_frame and not all(frame.shape):
            raise ValueError(f"X has the shape {frame.shape}: expected at least one row and column")
        if not is_frame and isinstance(X, list) and np.asarray(X).dtype.kind == "U":
            X = np.array(X, object)  # or numbers beside text would become text
        rules = {"accept_sparse": "csr", "dtype": None, "ensure_all_finite": False}
        if is_frame and not frame.implementation.is_pandas_like():
            self._check_columns(frame.columns, reset)
        else:
            X = validate_data(self, X, reset=reset, skip_check_array=is_frame, **rules)
        names = getattr(self, "feature_names_in_", None)
        if reset:
            self._library = frame.implementation.value if is_frame else None
        if is_frame and frame.implementation.is_pandas_like():
            return X.set_axis(range(X.shape[1]) if names is None else names, axis=1)
        if is_frame:
            return frame.to_numpy() if names is None else X
        if names is None:
            return X
        columns = (X.toarray() if sparse.issparse(X) else X).T.tolist()
        return nw.from_dict(
            dict(zip(names, columns, strict=True)), backend=self._library
        ).to_native()

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn these rows in order, in place of all earlier ones."""
        if hasattr(self, "model_"):
            del self.model_
        return self.partial_fit(X, y, sample_weight=sample_weight)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn these rows too, or none if one is bad. `classes` only reserves their columns."""
        first = not hasattr(self, "model_")
        model = self._new_model() if first else self._continued_model()
        if y is None:
            raise ValueError("StreamNBClassifier requires y to be passed, but the target y is None")
        X = self._checked(X, first)
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        check_classification_targets(y)
        weights = None if sample_weight is None else np.asarray(sample_weight, float)
        if weights is not None and weights.ndim == 0:
            weights = np.full(len(y), weights)
        if weights is not None and weights.ndim > 1:
            raise ValueError("sample_weight must have one number for each row")
        check_consistent_length(X, y, weights)
        if first and weights is not None and not weights.any():
            raise ValueError("every sample weight is zero, so there is nothing to learn")
        known = [
            labels for labels in (classes, None if first else self.classes_) if labels is not None
        ]
        every = unique_labels(y, *known) if known else np.unique(y)
        model.learn_many(X, y.tolist(), weights)
        self.model_, self.classes_ = model, every
        self._fitted_with = {name: repr(value) for name, value in self.get_params().items()}
        return self

    def _posteriors(self, X: Any) -> Array:
        labels, posteriors = Handle(self.model_).posteriors(X)
        places = {label: place for place, label in enumerate(self.classes_.tolist())}
        found = np.zeros((len(posteriors), len(places)))
        found[:, [places[label] for label in labels]] = posteriors
        return found

    def predict_proba(self, X: Any) -> Array:
        """A column of probabilities for each of `classes_`."""
        check_is_fitted(self)
        return self._posteriors(self._checked(X, False))

    def predict(self, X: Any) -> Array:
        """The most probable label for each row."""
        choices = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[choices])

    def predict_log_proba(self, X: Any) -> Array:
        """For a `NaiveBayes`, these stay exact where a probability is too small for a float."""
        check_is_fitted(self)
        posteriors = self._posteriors(X := self._checked(X, False))
        with np.errstate(divide="ignore"):
            logs = np.log(posteriors)
        learned = np.isin(self.classes_, self.model_.classes)
        tiny = np.flatnonzero((posteriors[:, learned] < _SMALLEST).any(axis=1))
        if not hasattr(self.model_, "joint_log_likelihood") or not len(tiny):
            return logs
        for rows in np.array_split(
            tiny, min(len(tiny), 1 + len(tiny) * X.shape[1] // _CHUNK_CELLS)
        ):
            for row, x in zip(rows, self._records(_safe_indexing(X, rows)), strict=True):
                joint = self.model_.joint_log_likelihood(x)
                exact = np.array([joint.get(label, -np.inf) for label in self.classes_.tolist()])
                if np.isfinite(exact.max()):
                    logs[row] = exact - np.logaddexp.reduce(exact)
        return logs

    def _records(self, X: Any) -> list[dict[Any, Any]]:
        if sparse.issparse(X) and self.numeric in TEXT_KINDS and not self.features:
            table = X.tolil()  # a count of zero says no more than a missing one
            return [
                dict(zip(*pair, strict=True)) for pair in zip(table.rows, table.data, strict=True)
            ]
        return Frame(X).records()
