"""The weights that a model gives to the words of free text."""

from typing import Any

import numpy as np

from skstump._estimators.wrappers import find_model, unwrap
from skstump._input import Schema
from skstump._input.names import find_columns, label
from skstump._input.words import Words
from skstump._optional import import_optional


def word_scores(model: Any, column: str | int) -> Any:
    """List the words of a column of free text with their weights, the highest first.

    A positive weight goes with a higher target than the other columns predict, or with the class
    in question: of two classes, `classes_[1]`. The unit is the standard deviation of what those
    columns leave unexplained, over all classes or outputs together. It is not the unit of y.

    A text's score is the sum of its words' weights, over the square root of their number. The model
    reads that score as one more feature, and `contributions` shows what it makes of it.

    Parameters
    ----------
    model : fitted estimator
        Any of skstump's, or a search or `FrozenEstimator` around one.
    column : str or int
        A name, or a position in X.

    Returns
    -------
    pandas.Series or pandas.DataFrame
        Indexed by word. With more than two classes, or several outputs, there is a column for each,
        and the words are in the order of their highest weight.

    Examples
    --------
    >>> from skstump import StumpBoostRegressor
    >>> from skstump.inspection import word_scores
    >>> X = [[f"Order {i} was {mood}"] for i, mood in enumerate(["awful", "lovely"] * 50)]
    >>> scores = word_scores(StumpBoostRegressor(10).fit(X, [1, 5] * 50), 0)
    >>> scores.index[0], scores.index[-1]
    ('lovely', 'awful')
    """
    pandas, given = import_optional("pandas", "word_scores"), unwrap(model)
    if (fitted := find_model(given)) is None:
        raise TypeError(
            f"word_scores takes a fitted skstump estimator; got {type(given).__name__}."
        )
    if fitted.schema is None:
        raise ValueError("A model with a feature_extractor scores no words.")
    words = _find_words(fitted.schema, column)
    order = np.argsort(-words.weights.max(axis=0), kind="stable")
    index = pandas.Index(words.words, name="word")[order]
    weights = words.weights.T[order].astype(np.float64)
    if len(words.parts) == 1:
        return pandas.Series(weights[:, 0], index, name=fitted.schema.feature_names[words.column])
    return pandas.DataFrame(weights, index, fitted.link.classes)


def _find_words(schema: Schema, column: Any) -> Words:
    (j,) = find_columns("column", [column], schema.names, len(schema.columns))
    found = [each for each in schema.derived if isinstance(each, Words) and each.column == j]
    if found and found[0].words:
        return found[0]
    if found:
        reason = "the model does not use them, and so has forgotten them"
    elif schema.columns[j].kind == "category" and schema.columns[j].has_text_levels:
        reason = (
            "its values repeat too often to be free text, or its words did not beat chance, or "
            "derive_features or categorical_features ruled them out"
        )
    else:
        reason = "it does not hold free text"
    raise ValueError(f"Column {label(schema.names, j)} has no scores of words: {reason}.")
