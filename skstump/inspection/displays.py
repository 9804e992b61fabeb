"""Plots, by scikit-learn's convention: `from_estimator` computes and draws, `plot` draws again."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier

from skstump._estimators.wrappers import find_steps, unwrap
from skstump._input.parameters import check_integer
from skstump._model import Model
from skstump._model.names import NamedFunction, name_functions
from skstump._optional import import_optional
from skstump.inspection._heat_maps import NamedPair, draw_heat_map
from skstump.inspection._panels import AS_TEXT, DASHED, draw_function
from skstump.inspection._text import shorten
from skstump.inspection.out_of_bag import oob_curve
from skstump.inspection.rating import read_table
from skstump.steps import PairFunction, StepFunction, StepModel

_MOST_FEATURES, _MOST_PAIRS = 12, 6
_FACTOR = "factor"


class StepFunctionDisplay:
    """What each feature adds to a booster's score, one panel a feature, on one scale.

    Make one with `from_estimator`. A dashed line marks the score of a missing value, and a
    dotted line with a label that of a special value that training saw. A pair is a heat map, with
    a row or a column for each bin and a colour bar of its own.

    Attributes
    ----------
    figure_ : matplotlib.figure.Figure
    axes_ : ndarray of matplotlib.axes.Axes, one for each feature or pair

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skstump import StumpBoostRegressor
    >>> from skstump.inspection import StepFunctionDisplay
    >>> model = StumpBoostRegressor(100).fit(*load_diabetes(return_X_y=True, as_frame=True))
    >>> display = StepFunctionDisplay.from_estimator(model, ["bmi", "bp"])
    >>> [ax.get_title() for ax in display.axes_]
    ['bmi', 'bp']
    """

    def __init__(
        self,
        terms: Sequence[NamedFunction | NamedPair],
        *,
        score_name: str = "score",
        class_names: Sequence[str] = (),
        shown_class: int | None = None,
        limits: Sequence[np.ndarray] = (),
    ) -> None:
        self.terms = terms
        self.score_name = score_name
        self.class_names = class_names
        self.shown_class = shown_class
        self.limits = limits

    @classmethod
    def from_estimator(
        cls,
        model: Any,
        features: Any = None,
        *,
        table: Any = None,
        class_label: Any = None,
        n_cols: int = 3,
        ax: Any = None,
        **line_kw: Any,
    ) -> Self:
        """Plot a fitted booster.

        Parameters
        ----------
        model : StumpBoostClassifier or StumpBoostRegressor
        features : list of str, int or tuple, default=None
            Names or column indices, or a tuple of two for a pair. By default, the twelve most
            important features and the six strongest pairs. A derived feature has its own name, such
            as "when: weekday". Free text shows the score of its words, and a date that counts only
            through its calendar shows that.
        table : pandas.DataFrame, default=None
            This model's `rating_table`. The panels then show its effects, with the confidence
            interval of each interval and level.
        class_label : label, default=None
            With more than two classes, the one whose heat maps are drawn. By default, each pair
            shows the class whose score it moves most.
        n_cols : int, default=3
            Panels in a row.
        ax : Axes or array of Axes, default=None
            One for each feature, or a single one to divide among them. By default, a new figure.
        **line_kw
            Passed to matplotlib's `plot`.

        Returns
        -------
        StepFunctionDisplay
        """
        model = unwrap(model)
        fitted, steps = find_steps(model, "StepFunctionDisplay")
        terms: Any = _choose_terms(fitted, steps, features, model.history_.feature_importances)
        link = fitted.link
        classes = [] if link.classes is None else [str(label) for label in link.classes]
        score_name = f"log-odds of {shorten(classes[1], 16)}" if len(classes) == 2 else "score"
        classes = classes if len(classes) > 2 else []
        if class_label is not None and not classes:
            raise ValueError("class_label must be None unless the model has more than two classes.")
        shown = None if class_label is None else link.find_class(class_label, "class_label")
        limits: Any = ()
        if table is not None:
            terms, limits = zip(*(read_table(table, term, fitted) for term in terms), strict=True)
            score_name = _FACTOR if link.loss and link.loss.link == "log" else score_name
        display = cls(
            terms, score_name=score_name, class_names=classes, shown_class=shown, limits=limits
        )
        return display.plot(n_cols=n_cols, ax=ax, **line_kw)

    def plot(self, *, n_cols: int = 3, ax: Any = None, **line_kw: Any) -> Self:
        """Draw the panels. The parameters are those of `from_estimator`."""
        n_cols = min(check_integer("n_cols", n_cols, 1), len(self.terms))
        is_pair = [isinstance(term, NamedPair) for term in self.terms]
        self.axes_ = _make_panels(ax, is_pair, n_cols)
        self.figure_, lines = self.axes_[0].figure, []
        for i, (panel, term) in enumerate(zip(self.axes_, self.terms, strict=True)):
            if isinstance(term, NamedPair):
                draw_heat_map(panel, term, self.score_name, self.class_names, self.shown_class)
                continue
            limits = self.limits[i] if self.limits else None
            lines = draw_function(panel, term, line_kw, limits, float(self.score_name == _FACTOR))
            if i % n_cols == 0 or is_pair[i - 1]:
                panel.set_ylabel(self.score_name, **AS_TEXT)
        if lines:
            self._add_legend(lines, on_figure=ax is None)
        return self

    def _add_legend(self, lines: list, on_figure: bool) -> None:
        line_type = type(lines[0])
        dashed = line_type([], [], color="0.3" if self.class_names else lines[0].get_color())
        dashed.set(**DASHED)
        handles = [*lines[: len(self.class_names)], dashed]
        labels = [*(shorten(name, 20) for name in self.class_names), "missing"]
        if on_figure:
            n_cols = min(len(labels), max(2, int(self.figure_.get_figwidth() / 1.5)))
            place = {"loc": "outside lower center", "ncols": n_cols}
            legend = self.figure_.legend(handles, labels, frameon=False, **place)
        else:
            first = [isinstance(term, NamedFunction) for term in self.terms].index(True)
            legend = self.axes_[first].legend(handles, labels)
        for text in legend.get_texts():
            text.set(**AS_TEXT)


class OOBCurveDisplay:
    """A forest's out-of-bag error by its number of trees. Make one with `from_estimator`.

    Parameters
    ----------
    errors : ndarray of shape (n_trees,)
        As `oob_curve` returns them.
    error_name : str, default="error"

    Attributes
    ----------
    figure_ : matplotlib.figure.Figure
    ax_ : matplotlib.axes.Axes
    line_ : matplotlib.lines.Line2D

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skstump import BreimanForestClassifier
    >>> from skstump.inspection import OOBCurveDisplay
    >>> X, y = load_iris(return_X_y=True)
    >>> OOBCurveDisplay.from_estimator(BreimanForestClassifier(50).fit(X, y), X, y).errors.shape
    (50,)
    """

    def __init__(self, errors: Any, *, error_name: str = "error") -> None:
        self.errors = np.asarray(errors)
        self.error_name = error_name

    @classmethod
    def from_estimator(
        cls, forest: Any, X: Any, y: Any, *, ax: Any = None, name: str | None = None, **line_kw: Any
    ) -> Self:
        """Plot a fitted forest's curve.

        Parameters
        ----------
        forest : BreimanForestRegressor or BreimanForestClassifier
        X, y
            The training data.
        ax : Axes, default=None
            By default, a new figure.
        name : str, default=None
            A label for the legend, to tell several curves apart.
        **line_kw
            Passed to matplotlib's `plot`.

        Returns
        -------
        OOBCurveDisplay
        """
        forest = unwrap(forest)
        errors = oob_curve(forest, X, y)
        error_name = "misclassification rate" if is_classifier(forest) else "mean squared error"
        return cls(errors, error_name=error_name).plot(ax=ax, name=name, **line_kw)

    def plot(self, *, ax: Any = None, name: str | None = None, **line_kw: Any) -> Self:
        """Draw the curve. The parameters are those of `from_estimator`."""
        if ax is None:
            pyplot = import_optional("matplotlib.pyplot", "OOBCurveDisplay")
            _, ax = pyplot.subplots(layout="constrained")
        trees = np.arange(1, len(self.errors) + 1)
        (self.line_,) = ax.plot(trees, self.errors, **{"label": name, **line_kw})
        ax.set(xlabel="trees", ylabel=f"out-of-bag {self.error_name}")
        ax.locator_params(axis="x", integer=True)
        if name is not None:
            for text in ax.legend().get_texts():
                text.set(**AS_TEXT)
        self.ax_, self.figure_ = ax, ax.figure
        return self


def _choose_terms(
    model: Model, steps: StepModel, features: Any, importances: np.ndarray
) -> list[NamedFunction | NamedPair]:
    terms = name_functions(model, steps)
    known = {key: term for term in terms for key in (term.column, term.name)}
    pairs: dict[tuple, PairFunction] = steps.pairs_by_columns()

    def find(key: Any) -> NamedFunction | NamedPair:
        if not isinstance(key, tuple | list):
            return known.get(key) or _unused_term(model, key)
        columns = tuple(known[part].column if part in known else -1 for part in key)
        if columns in pairs:
            return NamedPair((known[columns[0]], known[columns[1]]), pairs[columns])
        if columns[::-1] in pairs:
            pair = pairs[columns[::-1]]
            turned = PairFunction(pair.axes[::-1], pair.scores.swapaxes(0, 1))
            return NamedPair((known[columns[0]], known[columns[1]]), turned)
        raise ValueError(f"features holds {key!r}, which is not one of the model's pairs.")

    if features is None:
        columns = sorted((term.column for term in terms), key=lambda j: -importances[j])
        keys = [*columns[:_MOST_FEATURES], *list(pairs)[:_MOST_PAIRS]]
    else:
        given = features if np.iterable(features) and not isinstance(features, str) else [features]
        keys = [each for key in given for each in _stand_ins(model, terms, key) or [key]]
    if not (chosen := list(map(find, keys))):
        raise ValueError("There is nothing to plot: features is empty, or the model is constant.")
    return chosen


def _stand_ins(model: Model, terms: list[NamedFunction], key: Any) -> list[int]:
    """List the derived features of a text, or of an unused date. Its own panel would mislead."""
    if (schema := model.schema) is None or isinstance(key, tuple | list):
        return []
    sources = ((term.column, schema.sources[term.column].item()) for term in terms)
    used = [(j, source) for j, source in sources if key in (source, schema.feature_names[source])]
    if any(j == source and schema.columns[j].kind == "date" for j, source in used):
        return []
    return [j for j, source in used if j != source]


def _unused_term(model: Model, key: Any) -> NamedFunction:
    """A column that no stump tests adds nothing."""
    names = () if model.schema is None else model.schema.feature_names
    for column, name in enumerate(names):
        if key in (column, name):
            if model.starts and column in model.starts.columns:
                raise ValueError(f"{name!r} is an exposure or an offset, and has no step function.")
            zero = np.zeros(model.shape)
            return NamedFunction(
                column, name, "number", StepFunction(np.empty(0), zero[None], zero)
            )
    raise ValueError(f"features must hold names or indices of the model's features; got {key!r}.")


def _make_panels(ax: Any, is_pair: list[bool], n_cols: int) -> np.ndarray:
    """Return the panels. Those of step functions share their scale, unless they were given."""
    count = len(is_pair)
    n_rows = math.ceil(count / n_cols)
    if ax is None:
        pyplot = import_optional("matplotlib.pyplot", "StepFunctionDisplay")
        width, height = (4.2, 3.2) if any(is_pair) else (3.2, 2.4)
        figure = pyplot.figure(
            figsize=(width * n_cols, height * n_rows + 0.4), layout="constrained"
        )
        grid = figure.add_gridspec(n_rows, n_cols)
    elif np.size(ax) == count:
        return np.ravel(ax)
    elif np.ndim(ax) == 0:
        figure, grid = ax.figure, ax.get_subplotspec().subgridspec(n_rows, n_cols)
        ax.set_axis_off()
    else:
        raise ValueError(f"ax must hold {count} axes, one for each feature; got {np.size(ax)}.")
    panels, shared = [], None
    for i in range(count):
        panels.append(figure.add_subplot(grid[i], sharey=None if is_pair[i] else shared))
        shared = shared if is_pair[i] else panels[-1]
    return np.array(panels)
