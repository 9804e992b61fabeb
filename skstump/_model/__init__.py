"""The fitted model, which is all that predicts, and all that exports read.

    model      Model: read the rows, add up the terms, apply the link
    terms      Term: step functions or a forest, on the columns and those derived from them (`sums`)
    links      Link: from raw scores to predictions, probabilities and labels
    names      the columns and step functions as a reader knows them
    survival   from risks to curves

`intervals` and `sets` calibrate a model's uncertainty, from its trees' `votes` and the
`distribution` of its held-out errors. `later` widens them for rows after the training period.
"""

from skstump._model.links import Link
from skstump._model.model import Model
from skstump._model.terms import Term

__all__ = ["Link", "Model", "Term"]
