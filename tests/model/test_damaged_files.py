import json
import pickle
from contextlib import suppress
from functools import reduce
from operator import getitem

import numpy as np
import pytest
from arbitrary_models import chain, random_model, random_rows

from hornbeam.kernels import shape
from hornbeam.model.file import load_model, parse_model, save_model

CUT, GROUPING = "a cut", "a grouping"
"""In a path, these stand for the position of the first question of that kind."""


@pytest.fixture(scope="module")
def texts(tmp_path_factory):
    path, texts = tmp_path_factory.mktemp("sound") / "model.json", {}
    for kind, model in {
        "chain": chain(2, 1),
        "tree": random_model("shrunk", 4),
        "boosting": random_model("softmax", 1),
    }.items():
        save_model(model, path)
        texts[kind] = path.read_bytes()
    return texts


def edited(text, path, value):
    """The file with one entry changed, and with no checksum to give that away."""
    document = json.loads(text)
    del document["checksum"]
    *parents, last = path
    if last in (CUT, GROUPING):
        last = [n == 0 for n in reduce(getitem, parents[:-1], document)["n_levels"]].index(last == CUT)
    holder = reduce(getitem, parents, document)
    holder[last] = value(holder[last]) if callable(value) else value
    return json.dumps(document).encode()


TREE = ("trees", 0)
SPLITS, SURROGATES = (*TREE, "splits"), (*TREE, "surrogates")
TARGET, WOOD = ("model", "targets", 0), ("model", "columns", 3)


def array(dtype, items, shape=None):
    return {"$array": [dtype, shape or [len(items)], items]}


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (("version",), 2, "version 2 .* newer .* Upgrade"),
        (("version",), 0, "no version 0"),
        (("version",), "1", "Expected `int`"),
        (("format",), "other", "not a Hornbeam model"),
        (("surprise",), 1, "unknown field `surprise`"),
        (("trees",), [], "has 0 trees"),
        (("trees",), lambda trees: trees * 2, "has 2 trees"),
        ((*TREE, "n_children", 0), -1, "in tree 0.*n_children"),
        ((*TREE, "n_children", 0), 2**31 - 1, "does not describe a tree"),
        ((*TREE, "n_children", 0), 2**32 + 2, "n_children"),
        ((*TREE, "n_children", 0), 2.5, "Expected `int`"),
        ((*TREE, "n_children"), lambda counts: counts[::-1], "does not describe a tree"),
        ((*SPLITS, "column", 0), 5, "node 0 asks about a column that does not exist"),
        ((*SPLITS, "column", CUT), 3, "cuts a category"),
        ((*SPLITS, "column", GROUPING), 0, "lists a level that its column lacks"),
        ((*SPLITS, "threshold", CUT), "NaN", "either a threshold or levels"),
        ((*SPLITS, "threshold", GROUPING), 1, "either a threshold or levels"),
        ((*SPLITS, "others", CUT), -1, "without two branches"),
        ((*SPLITS, "others", CUT), 0, "low values down the second branch"),
        ((*SPLITS, "others", GROUPING), 4, "names a branch that it lacks"),
        ((*SPLITS, "n_levels", 0), 2**31 - 1, "level_code has .* entries"),
        ((*SPLITS, "level_code", -1), 4, "lists a level that its column lacks"),
        ((*SPLITS, "level_code", 1), 0, "out of order"),
        ((*SPLITS, "level_branch", 0), 4, "sends a level down no branch"),
        ((*SPLITS, "gap_branch", 0), 4, "sends gaps down no branch"),
        ((*SPLITS, "gap_branch", 0), -2, "gap_branch"),
        ((*SURROGATES, "node", -1), 10**6, "surrogates, node 1000000 does not exist"),
        ((*SURROGATES, "node"), lambda nodes: nodes[::-1], "out of order"),
        ((*SURROGATES, "column", 0), 5, "surrogates, .* column that does not exist"),
        ((*SURROGATES, "others", 0), 2, "names a branch that it lacks"),
        ((*SURROGATES, "agreement", 0), 2, "agreement"),
        ((*TREE, "weight", 1), -1, "node 1 has a negative"),
        ((*TREE, "weight", 0), 0, "root has no weight"),
        ((*TREE, "weight", 0), 200, "as much as its children"),
        ((*TREE, "n_rows", 0), "Infinity", "number of rows"),
        ((*TREE, "impurity", 0), "NaN", "no impurity"),
        ((*TREE, "value", 0), 1000, "as much as its classes"),
        ((*TREE, "value", 0), -1, "negative class weight"),
        ((*TREE, "value"), lambda values: values[1:], "value has .* entries"),
        ((*TREE, "estimate", 0), "NaN", "not finite"),
        (("grown", "splits", "column", 0), 5, "in the pruning record, node 0"),
        (("model", "pruning"), None, "go together"),
        (("model", "pruning", "risk"), "none", "risk 'none' is unknown"),
        (("model", "pruning", "alpha"), "NaN", "alpha"),
        (("model", "pruning", "cv_error"), None, "each subtree"),
        (("model", "estimator"), "print", "estimator 'print' is unknown"),
        (("model", "estimator"), "CARTRegressor", "does not suit"),
        (("model", "estimator"), "GradientBoostingClassifier", "needs a baseline"),
        (("model", "estimator"), "RandomForestClassifier", "ensemble has a pruning record"),
        (("model", "shrinkage"), -1, "shrinkage"),
        (("model", "costs"), [[0, 1], [1, 0]], "each class"),
        (("model", "costs"), [[0] * 4] * 4, "all zero"),
        (("model", "columns"), [], "no columns"),
        (("model", "targets"), [], "no targets"),
        (("model", "targets"), lambda targets: [*targets, {"name": "z"}], "mixed"),
        ((*WOOD, "name"), "a", "same name"),
        ((*WOOD, "kind"), "number", "not a category"),
        ((*WOOD, "kind"), "colour", "colour"),
        ((*WOOD, "levels", 0), "elm", "column 'wood', a level is repeated"),
        ((*WOOD, "levels", 0), [], "not text, a number"),
        ((*WOOD, "levels", 0), {"$float": "NaN"}, "a level is NaN"),
        ((*TARGET, "tie_order", 0), 4, "tie_order"),
        ((*TARGET, "n_declared"), 1, "n_declared"),
        ((*TARGET, "classes"), [0, 1, 2, 3], "not an array"),
        ((*TARGET, "classes"), array("int64", [0, 1, 1, 3]), "distinct and sorted"),
        ((*TARGET, "classes"), array("int64", [0, 1, 2, 3], [2, 2]), "not a list of labels"),
        ((*TARGET, "classes"), array("object", [0, 1, 2, "a"]), "all text or all numbers"),
        ((*TARGET, "classes"), array("int8", [0, 1, 2, 300]), "out of bounds"),
        ((*TARGET, "classes"), array("int8", [0, 1, 2, 3.5]), "Expected `int`"),
        ((*TARGET, "classes"), array("V999999999", [0]), "not a known dtype"),
        ((*TARGET, "classes"), array("U1", ["a" * 10**4] + [""] * 10**4), "needs more than"),
        (("model", "parameters"), {"$tuple": []}, "have no names"),
        (("model", "parameters"), {"$dict": [[1, 2]]}, "has no name"),
        (("model", "parameters", "a"), {"$pickle": ""}, "not a known spelling"),
        (("model", "parameters", "a"), {"$dict": [[[], 1]]}, "unhashable"),
    ],
)
def test_each_inconsistency_is_named(texts, path, value, message):
    with pytest.raises(ValueError, match=f"^m.json .*{message}"):
        parse_model(edited(texts["tree"], path, value), "m.json")


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (("model", "baseline"), [], "does not suit"),
        (("model", "baseline"), [0], "does not suit"),
        (("model", "baseline", 0), "NaN", "not finite"),
        (("trees",), lambda trees: trees[1:], "last round"),
    ],
)
def test_boosted_trees_must_match_their_scores(texts, path, value, message):
    with pytest.raises(ValueError, match=message):
        parse_model(edited(texts["boosting"], path, value), "m.json")


@pytest.mark.parametrize("counts", [[2, 0, 0, 2, 0], [0, 2, 2, 0, 0], [0, 0, 0, 2, 2], [3, 0, 2, 0, 0]])
def test_a_false_shape_never_reaches_the_kernel_that_traces_it(texts, counts, monkeypatch):
    monkeypatch.setattr(shape, "trace_shape", pytest.fail)
    with pytest.raises(ValueError, match="does not describe a tree"):
        parse_model(edited(texts["chain"], (*TREE, "n_children"), counts), "m.json")


def test_every_truncation_is_refused(texts):
    for length in range(len(texts["chain"].rstrip())):
        with pytest.raises(ValueError, match="cut short" if length else "is empty"):
            parse_model(texts["chain"][:length], "m.json")


def test_no_changed_digit_goes_unnoticed(texts):
    text = texts["chain"]
    for place in (place for place, byte in enumerate(text) if chr(byte).isdigit()):
        with pytest.raises(ValueError, match="damaged"):
            parse_model(text[:place] + bytes([text[place] ^ 1]) + text[place + 1 :], "m.json")


def test_an_edit_needs_the_checksum_deleted(texts):
    renamed = texts["tree"].replace(b'"wood"', b'"timber"')
    with pytest.raises(ValueError, match='delete its "checksum"'):
        parse_model(renamed, "m.json")
    assert parse_model(edited(renamed, ("version",), 1), "m.json").schema.names[3] == "timber"


@pytest.mark.parametrize("content", [b"a,b\n1,2\n", b"[]", b"{}", b"\xff\xfe", pickle.dumps({"a": 1})])
def test_other_files_are_recognised(content, tmp_path):
    (tmp_path / "other").write_bytes(content)
    with pytest.raises(ValueError, match="other is not a Hornbeam model"):
        load_model(tmp_path / "other")


def test_a_newer_file_is_recognised_whatever_else_it_holds():
    with pytest.raises(ValueError, match="Upgrade Hornbeam"):
        parse_model(b'{"forest": 1, "version": 7, "format": "hornbeam-model"}', "m.json")


def test_endless_nesting_is_refused(texts):
    nested = texts["chain"].replace(b'"notes":{}', b'"notes":{"a":' + b"[" * 10**5 + b"]" * 10**5 + b"}")
    with pytest.raises(ValueError, match="damaged"):
        parse_model(nested, "m.json")


def test_whatever_loads_after_a_changed_index_sends_rows_to_leaves(texts):
    tree, n_loaded = json.loads(texts["tree"])["trees"][0], 0
    for part in ("splits", "surrogates"):
        for name in set(tree[part]) - {"lower", "upper", "agreement", "saw_gaps"}:
            for index, value in np.ndindex(min(3, len(tree[part][name])), 7):
                model = None
                with suppress(ValueError):
                    model = parse_model(
                        edited(texts["tree"], (*TREE, part, name, index), value - 1), "m.json"
                    )
                if model is not None:
                    n_loaded += 1
                    rows = random_rows(model.schema, 40, 0)
                    assert model.tree.is_leaf[model.leaves(rows)].all()
                    assert np.allclose(model.estimates(rows).sum(axis=1), 1)
    assert n_loaded > 20
