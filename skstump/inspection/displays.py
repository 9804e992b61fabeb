"""Plots, by scikit-learn's convention: `from_estimator` computes and draws, `plot` draws again."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier

from skstump._input.parameters import check_integer
from skstump._optional import import_optional
from skstump.inspection._boosters import Term, list_terms, write_value
from skstump.inspection.out_of_bag import oob_curve
from skstump.steps import StepFunction

#: Users' names are drawn as they are, never as mathematics or TeX.
_AS_TEXT = {"parse_math": False, "usetex": False}
_DASHED = {"linestyle": "--", "linewidth": 0.9, "alpha": 0.7}
_LABEL = {"facecolor": "white", "edgecolor": "none", "pad": 1}
_MOST_FEATURES = 12
_MOST_LEVELS = 16
_TIME_UNITS = {"days": 86400, "hours": 3600, "minutes": 60, "seconds": 1}


class StepFunctionDisplay:
    """What each feature adds to a booster's score, one panel a feature, on one scale.

    Make one with `from_estimator`. A dashed line marks the score of a missing value, and a
    dotted line with a label that of a special value.

    Attributes
    ----------
    figure_ : matplotlib.figure.Figure
    axes_ : ndarray of matplotlib.axes.Axes, one for each feature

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
        self, terms: list[Term], *, score_name: str = "score", class_names: Sequence[str] = ()
    ) -> None:
        self.terms = terms
        self.score_name = score_name
        self.class_names = class_names

    @classmethod
    def from_estimator(
        cls, model: Any, features: Any = None, *, n_cols: int = 3, ax: Any = None, **line_kw: Any
    ) -> Self:
        """Plot a fitted booster.

        Parameters
        ----------
        model : StumpBoostClassifier or StumpBoostRegressor
        features : list of str or int, default=None
            Names or column indices. By default, the twelve most important features.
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
        terms = _choose_terms(model, features)
        classes = [str(label) for label in getattr(model, "classes_", ())]
        score_name = f"log-odds of {_shorten(classes[1], 16)}" if len(classes) == 2 else "score"
        display = cls(terms, score_name=score_name, class_names=classes if len(classes) > 2 else ())
        return display.plot(n_cols=n_cols, ax=ax, **line_kw)

    def plot(self, *, n_cols: int = 3, ax: Any = None, **line_kw: Any) -> Self:
        """Draw the panels. The parameters are those of `from_estimator`."""
        n_cols = min(check_integer("n_cols", n_cols, 1), len(self.terms))
        self.axes_ = _make_panels(ax, len(self.terms), n_cols)
        self.figure_ = self.axes_[0].figure
        for i, (panel, term) in enumerate(zip(self.axes_, self.terms, strict=True)):
            panel.axhline(0, color="0.85", linewidth=0.8, zorder=0)
            draw = _draw_intervals if term.function.levels is None else _draw_levels
            lines = draw(panel, term, line_kw)
            for line, missing in zip(lines, np.ravel(term.function.missing), strict=True):
                panel.axhline(missing, color=line.get_color(), **_DASHED)
            _draw_special(panel, term, lines)
            panel.set_title(_shorten(term.name, 36), fontsize="medium", **_AS_TEXT)
            if i % n_cols == 0:
                panel.set_ylabel(self.score_name, **_AS_TEXT)
        self._add_legend(lines, on_figure=ax is None)
        return self

    def _add_legend(self, lines: list, on_figure: bool) -> None:
        line_type = type(lines[0])
        dashed = line_type([], [], color="0.3" if self.class_names else lines[0].get_color())
        dashed.set(**_DASHED)
        handles = [*lines[: len(self.class_names)], dashed]
        labels = [*(_shorten(name, 20) for name in self.class_names), "missing"]
        if on_figure:
            n_cols = min(len(labels), max(2, int(self.figure_.get_figwidth() / 1.5)))
            place = {"loc": "outside lower center", "ncols": n_cols}
            legend = self.figure_.legend(handles, labels, frameon=False, **place)
        else:
            legend = self.axes_[0].legend(handles, labels)
        for text in legend.get_texts():
            text.set(**_AS_TEXT)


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
                text.set(**_AS_TEXT)
        self.ax_, self.figure_ = ax, ax.figure
        return self


def _choose_terms(model: Any, features: Any) -> list[Term]:
    terms = list_terms(model, "StepFunctionDisplay")
    if features is None:
        importances = model.feature_importances_
        chosen = sorted(terms, key=lambda term: -importances[term.column])[:_MOST_FEATURES]
    else:
        known = {key: term for term in terms for key in (term.column, term.name)}
        keys = features if np.iterable(features) and not isinstance(features, str) else [features]
        chosen = [known.get(key) or _unused_term(model, key) for key in keys]
    if not chosen:
        raise ValueError("There is nothing to plot: features is empty, or the model is constant.")
    return chosen


def _unused_term(model: Any, key: Any) -> Term:
    """A column that no stump tests adds nothing."""
    schema = model.schema_
    names = [] if schema is None else schema.names or [f"x{j}" for j in range(len(schema.columns))]
    for column, name in enumerate(names):
        if key in (column, name):
            zero = np.zeros_like(model.model_.intercept)
            return Term(column, name, "number", StepFunction(np.empty(0), zero[None], zero))
    raise ValueError(f"features must hold names or indices of the model's features; got {key!r}.")


def _make_panels(ax: Any, count: int, n_cols: int) -> np.ndarray:
    n_rows = math.ceil(count / n_cols)
    if ax is None:
        pyplot = import_optional("matplotlib.pyplot", "StepFunctionDisplay")
        figure = pyplot.figure(figsize=(3.2 * n_cols, 2.4 * n_rows + 0.4), layout="constrained")
        grid = figure.add_gridspec(n_rows, n_cols)
    elif np.size(ax) == count:
        return np.ravel(ax)
    elif np.ndim(ax) == 0:
        figure, grid = ax.figure, ax.get_subplotspec().subgridspec(n_rows, n_cols)
        ax.set_axis_off()
    else:
        raise ValueError(f"ax must hold {count} axes, one for each feature; got {np.size(ax)}.")
    first = figure.add_subplot(grid[0])
    return np.array([first, *(figure.add_subplot(grid[i], sharey=first) for i in range(1, count))])


def _draw_intervals(ax: Any, term: Term, line_kw: dict) -> list:
    # A step at infinity has no place on an axis, and matplotlib overflows just below it.
    thresholds = term.function.thresholds
    thresholds = thresholds[thresholds < np.inf].clip(-1e300, 1e300)
    scores = term.function.scores[: len(thresholds) + 1]
    if len(thresholds):
        low, high = thresholds[0], thresholds[-1]
        margin = (high - low) / min(10, len(thresholds)) or (
            86400 if term.kind == "date" else abs(low) or 1
        )
        edges = np.r_[low - margin, thresholds, high + margin]
    else:
        edges = np.array([0.0, 1.0])
    if term.kind == "date":
        dates = import_optional("matplotlib.dates", "StepFunctionDisplay")
        edges = (edges * 10**6).astype("datetime64[us]")
        locator = dates.AutoDateLocator(minticks=3, maxticks=7)
        ax.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))
    elif term.kind == "duration":
        longest = np.abs(edges).max()
        unit = next((name for name, size in _TIME_UNITS.items() if longest > 3 * size), "seconds")
        edges = edges / _TIME_UNITS[unit]
        ax.set_xlabel(unit)
    if not len(thresholds):
        ax.set_xticks([])
    ax.margins(x=0)
    heights = np.concatenate([scores, scores[-1:]])
    return ax.plot(edges, heights, **{"drawstyle": "steps-post", **line_kw})


def _draw_special(ax: Any, term: Term, lines: list) -> None:
    """Special values have no place on the axis, so each is a labelled line across it."""
    for k, line in enumerate(lines):
        by_score: dict[float, list[str]] = {}
        for code, scores in term.function.special.items():
            by_score.setdefault(np.ravel(scores)[k], []).append(write_value(code, term.kind))
        for i, (score, codes) in enumerate(sorted(by_score.items())):
            ax.axhline(score, color=line.get_color(), linestyle=":", linewidth=1.2)
            place = (i + 0.5) / len(by_score), score  # side by side, in case the scores are close
            style = {"ha": "center", "va": "center", "fontsize": "x-small", "bbox": _LABEL}
            ax.annotate(", ".join(codes), place, xycoords=("axes fraction", "data"), **style)


def _draw_levels(ax: Any, term: Term, line_kw: dict) -> list:
    scores, levels = term.function.scores, term.function.levels or ()
    by_class = scores.reshape(len(levels), -1)
    shown = np.sort(np.argsort(-np.abs(by_class).max(axis=1), kind="stable")[:_MOST_LEVELS])
    if len(shown) < len(levels):
        ax.set_xlabel(f"the {len(shown)} strongest of {len(levels)} levels", fontsize="small")
    if term.kind == "category":
        shown = shown[np.argsort(by_class[shown, 0], kind="stable")]
    labels = [_shorten(str(levels[i]), 18) for i in shown]
    crowded = len(labels) * max(map(len, labels)) > 30
    slant = {"rotation": 45 if len(labels) <= 10 else 90, "ha": "right", "va": "center"}
    style = {"rotation_mode": "anchor", "fontsize": "small", **slant} if crowded else {}
    ax.set_xticks(range(len(shown)), labels, **style, **_AS_TEXT)
    ax.set_xlim(-0.5, len(shown) - 0.5)
    return ax.plot(scores[shown], **{"marker": "o", **line_kw, "linestyle": "none"})


def _shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"
