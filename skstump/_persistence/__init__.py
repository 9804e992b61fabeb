"""skstump's own files, whose format is described in docs/saving.md.

`state` says what is stored of each class. That becomes JSON and arrays (`values`), by a closed list
of types (`kinds`), in one file with a checksum (`container`). What is read back is brought up to
date (`migrations`), and must make sense as a model (`checks`).
"""

import os
from collections.abc import Iterable
from typing import IO, Any

from skstump._persistence import container
from skstump._persistence.checks import check_model
from skstump._persistence.values import Decoder, Encoder, index_by_name

__all__ = ["load", "save"]


def save(model: Any, path: str | os.PathLike | IO[bytes]) -> None:
    """Write a model to one file, without pickle.

    Every later release can read it. At a path, it replaces any earlier file in a single step.

    Parameters
    ----------
    model : fitted estimator or ForestImputer, Scorecard, Forest or fitted FeatureExtractor
        For a Pipeline, use skops, pickle or joblib.
    path : str, path or binary file object

    Raises
    ------
    TypeError
        If the model holds something that is not data, such as a lambda or a generator.

    Examples
    --------
    >>> import tempfile
    >>> import skstump
    >>> model = skstump.BreimanForestClassifier(9).fit([[0], [1]] * 5, ["no", "yes"] * 5)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     skstump.save(model, f"{folder}/model.skstump")
    ...     print(skstump.load(f"{folder}/model.skstump").predict([[1]]))
    ['yes']
    """
    check_model(model)
    encoder = Encoder()
    try:
        description = encoder.encode(model, type(model).__name__)
    except RecursionError:
        raise TypeError("Cannot save a model that holds an object which contains itself.") from None
    container.write(
        path, {"classes": sorted(encoder.classes), "model": description}, encoder.arrays
    )


def load(path: str | os.PathLike | IO[bytes], classes: Iterable[Any] = ()) -> Any:
    """Read a model that `save` wrote. Nothing that the file names is imported or run.

    Parameters
    ----------
    path : str, path or binary file object
    classes : iterable of classes
        Your own classes in the model, such as an extractor or a loss, and any functions that they
        hold. They are matched by name, and filled with the file's data.

    Returns
    -------
    estimator, Scorecard, Forest or FeatureExtractor

    Raises
    ------
    ValueError
        If the file is damaged, is from a newer release, or needs a class that was not given.

    Examples
    --------
    >>> import tempfile
    >>> import skstump
    >>> from skstump.extractors import DenseExtractor
    >>> class Mine(DenseExtractor):
    ...     pass
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     skstump.save(Mine().fit([[1, 2]]), f"{folder}/mine.skstump")
    ...     skstump.load(f"{folder}/mine.skstump", classes=[Mine]).n_features_
    2
    """
    given = index_by_name(classes)
    header, arrays, version = container.read(path)
    source = container.name_of(path)
    if missing := [name for name in header["classes"] if name not in given]:
        raise ValueError(
            f"{source} uses {', '.join(map(repr, missing))}, which skstump does not define. Pass "
            "the definitions, as in load(path, classes=[MyExtractor])."
        )
    try:
        model = Decoder(arrays, given, version).decode(header["model"])
        check_model(model)
    except ImportError:
        raise
    except Exception as error:  # constructors may raise anything at arguments of the wrong type
        raise ValueError(f"{source} is damaged: {error}") from error
    return model
