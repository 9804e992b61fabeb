"""Whatever a file holds, `load` gives a model that works, or a ValueError."""

import copy
import json
import pickle
import random
import re
import struct
import warnings
import zlib

import numpy as np
import pytest

import skstump
from skstump._persistence import container
from tests.export import fuzzing, saved_models
from tests.export.saved_models import CLASSES, fitted, results, rows_for


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.skstump"


def saved(name, path):
    skstump.save(fitted(name), path)
    return path.read_bytes()


def signed(body):
    return body + struct.pack("<I", zlib.crc32(body))


def write_by_hand(path, model, arrays=(), data=b"", version=2):
    text = json.dumps({"classes": [], "model": model, "arrays": arrays}).encode()
    path.write_bytes(signed(b"\x89SKSTUMP" + struct.pack("<IQ", version, len(text)) + text + data))
    return path


def extractor_holding(value, name="value_"):
    fields = {"parameters": {"fields": {name: value}}, "state": {"fields": {"n_features": 3}}}
    return {"DenseExtractor": fields}


def test_a_file_written_from_the_documentation(path):
    model = extractor_holding({"array": 0})
    loaded = skstump.load(write_by_hand(path, model, [["<i2", [2]]], b"\x01\x00\xff\xff"))
    assert (loaded.n_features_, loaded.value_.tolist()) == (3, [1, -1])


def test_a_newer_file_asks_for_an_upgrade(path):
    with pytest.raises(ValueError, match=r"version 4.*Upgrade"):
        skstump.load(write_by_hand(path, None, version=4))


def test_other_files_are_named_as_such(path):
    for data in (b"", pickle.dumps(fitted("forest"))):
        path.write_bytes(data)
        with pytest.raises(ValueError, match="not written by skstump"):
            skstump.load(path)


def test_truncated_or_extended(path):
    data = saved("stumps_poisson", path)
    for changed in [data + b"\0", data[:-1], *(data[:size] for size in range(8, len(data), 11))]:
        path.write_bytes(changed)
        with pytest.raises(ValueError, match="is damaged"):
            skstump.load(path)


@pytest.mark.parametrize(
    ("model", "arrays"),
    [
        (None, [["<f8", [2**40]]]),
        (None, [["<f8", [2**40, 0]]]),
        (None, [["<f8", [-1]], ["<f8", [1]]]),
        (None, [["<U0", [2**40]]]),
        (None, [["|O", [0]]]),
        ({"objects": [[2**40, 0], []]}, []),
        ({"range": {"start": 0, "stop": 2**40, "step": 1, "items": []}}, []),
        ([{"array": 0}, {"array": 0}], [["<f8", [0]]]),
        ({"os.system": {"command": "true"}}, []),
        ({"given": "print"}, []),
        ({"instance": ["Popen", [], None]}, []),
        (extractor_holding(None, "check_features"), []),
        (extractor_holding(1, "n_features_"), []),
    ],
)
def test_enormous_sizes_and_unknown_names(model, arrays, path):
    with pytest.raises(ValueError, match="is damaged"):
        skstump.load(write_by_hand(path, extractor_holding(model), arrays))


def test_endless_nesting(path):
    text = b"[" * 10**5
    path.write_bytes(signed(b"\x89SKSTUMP" + struct.pack("<IQ", 1, len(text)) + text))
    with pytest.raises(ValueError, match="is damaged"):
        skstump.load(path)


IN_VERSION_3 = {
    "state.forest": "state.fitted.terms.0.function",
    "state.model": "state.fitted.terms.0.function",
    "state.n_features": "state.fitted.n_columns",
    "state.used_features": "state.fitted.features",
    "state.classes": "state.fitted.link.classes",
    "state.loss": "state.fitted.link.loss",
    "state.stumps": "state.history.stumps",
    "state.n_rounds": "state.history.train_score",
}


@pytest.mark.parametrize(
    ("name", "field", "value"),
    [
        pytest.param("forest", "state.forest.left_offset", 0, id="a child pointing at itself"),
        pytest.param("forest", "state.forest.left_offset", 31, id="a child in another tree"),
        pytest.param("forest", "state.forest.feature", None, id="a feature past the last"),
        ("forest_weighted", "state.forest.threshold", np.nan),
        ("forest", "state.forest.leaf_weights", np.nan),
        ("forest", "state.forest.categories", 0),
        ("forest", "state.forest.importances", -1),
        ("forest", "state.n_features", 5),
        ("forest_classes", "state.classes", {"objects": [[2], ["a", "b"]]}),
        ("bare_forest", "n_outputs", 2**24 - 1),
        ("forest_pixels", "state.forest.features", 6),
        ("stumps_haar", "state.used_features", 4),
        ("stumps", "state.stumps.feature", 6),
        ("stumps", "state.stumps.output", 1),
        ("stumps", "state.n_rounds", 2**40),
        ("stumps", "state.model.n_features", 2**40),
        ("stumps", "state.loss", "huber"),
    ],
)
@pytest.mark.parametrize("version", [2, 3])
def test_a_wrong_index_under_a_right_checksum(name, field, value, version, path, monkeypatch):
    header, arrays, _ = container.read(saved_models.folder_of(version) / f"{name}.skstump")
    if field == "state.forest.feature":  # from version 3 on, derived features follow the columns
        kept = skstump.load(saved_models.folder_of(version) / f"{name}.skstump")
        value = len(kept.schema_.features)
    monkeypatch.setattr(container, "VERSION", version)
    for old, new in IN_VERSION_3.items() if version == 3 else ():
        field = field.replace(old, new)
    node = header["model"]
    for key in field.split("."):
        (fields,) = node.values()
        node = fields[int(key) if key.isdigit() else key]
    if (
        isinstance(node, dict)
        and "array" in node
        and not isinstance(value, dict)
        and value != 2**40
    ):
        array = arrays[node["array"]]
        array = arrays[node["array"]] = array.astype(np.result_type(array, value))
        array.flat[0] = value
    else:
        fields[key] = value
    container.write(path, header, arrays)
    with pytest.raises(ValueError, match="is damaged"):
        skstump.load(path)


def test_fuzz_finds_no_damage_that_goes_unnoticed(path):
    data, rng = saved("forest_classes", path), random.Random(0)
    for _ in range(500 * fuzzing.SCALE):
        if (damaged := fuzzing.damage(data, rng)) != data:
            path.write_bytes(damaged)
            with pytest.raises(ValueError, match="skstump"):
                skstump.load(path)


# What a user's class makes of its own attributes is its own affair.
WITH_USERS_CLASSES = ("forest_letters", "stumps_own_loss")
WRONG_ROWS = re.compile(
    "feature names|Cannot read column|is expecting|expects images|(n_jobs|quantiles) must"
    "|Too few out-of-bag rows"
)
ODD_VALUES = [None, True, -1, 0, 1, 2, 2**31 - 1, 2**63, 0.5, "", "number", [], {"tuple": []}]


def list_places(node):
    keys = range(len(node)) if isinstance(node, list) else node if isinstance(node, dict) else ()
    for key in list(keys)[:30]:
        yield node, key
        yield from list_places(node[key])


def damage_header(header, rng):
    places = list(list_places(header["model"]))
    (node, key), (other, other_key), how = rng.choice(places), rng.choice(places), rng.random()
    if how < 0.15:
        del node[key]
    elif how < 0.35:
        node[key], other[other_key] = copy.deepcopy((other[other_key], node[key]))
    elif how < 0.6 and type(node[key]) is int:
        node[key] += rng.choice([-1, 1])
    else:
        node[key] = rng.choice(ODD_VALUES)


def damage_array(array, rng):
    if rng.random() < 0.75 and array.size:
        data = fuzzing.damage(array.tobytes(), rng).ljust(array.nbytes, b"\0")
        return np.frombuffer(data, array.dtype, array.size).reshape(array.shape)
    other_type = np.zeros(array.shape, rng.choice(["f4", "f8", "i8", "u8", "i1", "?", "U1"]))
    return rng.choice([array[1:], array[:0], array[::-1], array[None], array.ravel(), other_type])


def use(model, X):
    """Damage may change which rows a model takes, but it may not break the model in other ways."""
    for tree in getattr(getattr(model, "forest_", model), "trees", ()):
        tree.top_down()
    runs = getattr(getattr(model, "history_", None), "runs", ())
    if any(max(run.n_draws, run.n_given) > 10**6 for run in runs):
        return model.predict(X)  # such rows would take time to draw again, as they did in the fit
    return results(model, X)


@pytest.mark.parametrize("kept", saved_models.KEPT, ids=lambda p: f"{p.parent.name}-{p.stem}")
def test_fuzz_with_the_checksum_recomputed(kept, path, monkeypatch):
    *original, version = container.read(kept)
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    monkeypatch.setattr(container, "VERSION", version)
    name, rng, n_used = kept.stem, random.Random(kept.stem), 0
    for _ in range(150 * fuzzing.SCALE):
        header, arrays = copy.deepcopy(original)
        if rng.random() < 0.5:
            damage_header(header, rng)
        else:
            which = rng.randrange(len(arrays))
            arrays[which] = damage_array(arrays[which], rng)
        container.write(path, header, arrays)
        model = None
        try:
            with warnings.catch_warnings(action="ignore"):
                model = skstump.load(path, CLASSES)
                use(model, rows_for(name))
            n_used += 1
        except Exception as error:
            if model is None:
                assert isinstance(error, ValueError)
                assert not isinstance(error.__cause__, MemoryError)
            elif name not in WITH_USERS_CLASSES:
                assert isinstance(error, ValueError) and WRONG_ROWS.search(str(error)), error
    assert n_used > 10
