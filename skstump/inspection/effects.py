"""The plot of how a model's mean prediction changes with each column."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from skstump._estimators.wrappers import find_model, unwrap
from skstump._input.names import find_columns
from skstump._input.parameters import check_integer
from skstump.inspection._dependence import Dependence, Effect
from skstump.inspection._panels import AS_TEXT, DASHED, label_levels, place_on_axis
from skstump.inspection._text import shorten, shorten_name
from skstump.inspection.displays import _make_panels

_FEW_POINTS, _LONGEST_LABEL = 20, 18


class EffectDisplay:
    """Partial dependence: the mean prediction when every row is given one value of a column.

    Make one with `from_estimator`. It takes any of skstump's models and any kind of column. The
    panels share one scale, and a dashed line is the mean prediction for a missing value.

    Attributes
    ----------
    effects : list of named tuples
        For each feature its `name`; its `values`, with dates and durations in seconds; the
        `average` at each, of shape (n_values, n_outputs); and that for a `missing` value, or None
        if X has none. A classifier has an output for each class.
    figure_ : matplotlib.figure.Figure
    axes_ : ndarray of matplotlib.axes.Axes, one for each feature

    Examples
    --------
    >>> from skstump import BreimanForestRegressor
    >>> from skstump.inspection import EffectDisplay
    >>> X, y = [["tea", 1], ["gin", 1]] * 10, [2, 8] * 10
    >>> forest = BreimanForestRegressor(5, bootstrap=False).fit(X, y)
    >>> (effect,) = EffectDisplay.from_estimator(forest, X, [0]).effects
    >>> effect.values, effect.average.ravel()
    (['gin', 'tea'], array([8., 2.]))
    """

    def __init__(self, effects: Sequence[Effect], *, class_names: Sequence[str] = ()) -> None:
        self.effects = effects
        self.class_names = class_names

    @classmethod
    def from_estimator(
        cls, model: Any, X: Any, features: Any, *, n_cols: int = 3, ax: Any = None, **line_kw: Any
    ) -> Self:
        """Compute and plot the effects, over at most 1,000 rows of X.

        Every point is a value that X holds: up to 50 numbers or dates, spread over their quantiles,
        the 16 commonest levels, or 8 free texts from a low score of words to a high one. If a
        column with a calendar has more than 50 dates, each point averages over those nearest it.

        Parameters
        ----------
        model : a fitted estimator of skstump's
        X : table
        features : list of str or int
            Names or indices of columns. What is derived from a column changes with it. A derived
            feature, such as `"when: weekday"`, may be named too, and then changes alone.
        n_cols : int, default=3
            Panels in a row.
        ax : Axes or array of Axes, default=None
            One for each feature, or a single one to divide among them. By default, a new figure.
        **line_kw
            Passed to matplotlib's `plot`.

        Returns
        -------
        EffectDisplay
        """
        model = unwrap(model)
        if (fitted := find_model(model)) is None:
            raise TypeError(f"model must be one of skstump's; got {type(model).__name__}.")
        dependence = Dependence(fitted, X, type(model).__name__, getattr(model, "n_jobs", -1))
        keys = features if np.iterable(features) and not isinstance(features, str) else [features]
        schema = dependence.schema
        places = find_columns("features", list(keys), schema.feature_names, len(schema.columns))
        if not places:
            raise ValueError("There is nothing to plot: features is empty.")
        classes = [] if fitted.link.classes is None else list(map(str, fitted.link.classes))
        display = cls(list(map(dependence.measure, places)), class_names=classes)
        return display.plot(n_cols=n_cols, ax=ax, **line_kw)

    def plot(self, *, n_cols: int = 3, ax: Any = None, **line_kw: Any) -> Self:
        """Draw the panels. The parameters are those of `from_estimator`."""
        n_cols = min(check_integer("n_cols", n_cols, 1), len(self.effects))
        self.axes_ = _make_panels(ax, [False] * len(self.effects), n_cols)
        self.figure_ = self.axes_[0].figure
        n_outputs = self.effects[0].average.shape[1]
        names = [shorten(name, 20) for name in self.class_names]
        title, shown = "mean probability" if names else "mean prediction", slice(None)
        if len(names) == 2:
            title, shown = f"probability of {names[1]}", slice(1, None)
        for i, (panel, effect) in enumerate(zip(self.axes_, self.effects, strict=True)):
            lines = _draw(panel, effect, shown, line_kw)
            if i % n_cols == 0:
                panel.set_ylabel(title, **AS_TEXT)
        if ax is None:  # long levels would squeeze the panels
            rows = [self.effects[i : i + n_cols] for i in range(0, len(self.effects), n_cols)]
            extra = sum(max(map(_label_inches, row)) for row in rows)
            self.figure_.set_figheight(self.figure_.get_figheight() + extra)
        labels = (names or [f"output {k}" for k in range(n_outputs)]) if len(lines) > 1 else []
        handles = lines[: len(labels)]
        if any(effect.missing is not None for effect in self.effects):
            color = "0.3" if labels else lines[0].get_color()
            handles.append(type(lines[0])([], [], color=color, **DASHED))
            labels = [*labels, "missing"]
        if labels:
            place = {"loc": "outside lower center", "ncols": 2 * n_cols, "frameon": False}
            owner, style = (self.figure_, place) if ax is None else (self.axes_[0], {})
            for text in owner.legend(handles, labels, **style).get_texts():
                text.set(**AS_TEXT)
        return self


def _label_inches(effect: Effect) -> float:
    levels = effect.values if isinstance(effect.values, list) else [""]
    return 0.06 * min(max(len(str(level)) for level in levels), _LONGEST_LABEL)


def _draw(ax: Any, effect: Effect, shown: slice, line_kw: dict) -> list:
    """Draw one feature, and return a line for each output that is shown."""
    average, n_values = effect.average[:, shown], len(effect.values)
    if isinstance(effect.values, list):
        is_ordered = effect.kind == "ordered"
        order = np.arange(n_values) if is_ordered else np.argsort(average[:, 0], kind="stable")
        label_levels(ax, [shorten(str(effect.values[k]), _LONGEST_LABEL) for k in order])
        if n_values < effect.n_distinct:
            ax.set_xlabel(f"{n_values} of {effect.n_distinct} values", fontsize="small")
        style = {"marker": "o", "linestyle": "-" if is_ordered else "none"}
        lines = ax.plot(average[order], **style | line_kw)
    else:
        style = {"marker": "o" if n_values <= _FEW_POINTS else "."}
        lines = ax.plot(place_on_axis(ax, effect.values, effect.kind), average, **style | line_kw)
        if effect.kind == "number" and not (effect.values % 1).any():
            ax.locator_params(axis="x", integer=True)
    if effect.missing is not None:
        for line, height in zip(lines, effect.missing[shown], strict=True):
            ax.axhline(height, color=line.get_color(), **DASHED)
    ax.set_title(shorten_name(effect.name, 36), fontsize="medium", **AS_TEXT)
    return lines
