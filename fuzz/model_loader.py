"""Fuzz the model loader: a file is either refused with a ValueError, or is a model that can be used.

    python fuzz/model_loader.py -max_total_time=120

Needs atheris; the arguments are libFuzzer's. Kernels run with bounds checks. Findings are written to the
current folder as crash-* files: pass one as the argument to replay it, and make it a test.
"""

import json
import os
import random
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris
import numpy as np

os.environ["NUMBA_BOUNDSCHECK"] = "1"
sys.path.append(str(Path(__file__).parent.parent / "tests"))

# Numba cannot compile instrumented code, so all that the loader stands on is imported first.
from arbitrary_models import KINDS, random_model, random_rows

from hornbeam.model.splits import split_at
from hornbeam.views.shapley import shap_values

with atheris.instrument_imports(include=["hornbeam"]):
    from hornbeam.model.file import parse_model, save_model

FIXTURES = Path(__file__).parent.parent / "tests" / "model" / "format-1"
AWKWARD = [
    *(-2, -1, 0, 1, 2, 3, 5, 2**31 - 1, 2**31, 2**63, 10**400, 0.5, -0.0, 5e-324, 1e308),
    *(None, True, "", "NaN", "Infinity", "-Infinity", "category", "date", "object", "U9", "float16", "bool"),
    *([], {}, {"$float": "NaN"}, {"$tuple": []}, {"$set": [1]}, {"$scalar": ["int8", 1]}),
    *({"$dict": [[1, 2]]}, {"$array": ["object", [2], [1, "a"]]}),
]


def places_in(document):
    """Every (container, key), with a long list's entries sampled so that they do not crowd out the rest."""
    places, pending = [], [document]
    while pending:
        holder = pending.pop()
        keys = holder if isinstance(holder, dict) else random.sample(range(len(holder)), min(4, len(holder)))
        places += [(holder, key) for key in keys]
        pending += [holder[key] for key in keys if isinstance(holder[key], dict | list)]
    return places


def mutate(data, most_bytes, seed):
    """Changed bytes rarely leave JSON, so most mutations change its entries instead."""
    random.seed(seed)
    with suppress(ValueError, RecursionError):
        document = json.loads(data)
        if isinstance(document, dict) and document.keys() - {"checksum"} and random.random() < 0.85:
            document.pop("checksum", None)
            places = places_in(document)
            (holder, key), (donor, donor_key) = random.choices(places, k=2)
            move = random.random()
            if move < 0.1:
                del holder[key]
            elif move < 0.25:
                holder[key] = json.loads(json.dumps(donor[donor_key]))
            elif move < 0.6 and type(holder[key]) is int:
                holder[key] += random.choice([-1, 1])
            else:
                holder[key] = random.choice(AWKWARD)
            return json.dumps(document).encode()[:most_bytes]
    return atheris.Mutate(data, most_bytes)


def use(data, path):
    try:
        model = parse_model(data, "the file")
    except ValueError as refusal:
        assert str(refusal).startswith("the file "), refusal
        return
    rows = random_rows(model.schema, 20, 0)
    with np.errstate(all="ignore"):
        model.predict(rows)
        model.importances()
        shap_values(model, rows)
    for tree, leaves in zip(model.trees, model.leaves(rows).T, strict=True):
        assert tree.is_leaf[leaves].all()
        for node in range(min(tree.n_nodes, 50)):
            split_at(tree, node)
    save_model(model, path)
    parse_model(path.read_bytes(), "the file saved again")


def main():
    with tempfile.TemporaryDirectory() as folder:
        corpus, scratch = Path(folder, "corpus"), Path(folder, "model.json")
        corpus.mkdir()
        for kind in KINDS:
            save_model(random_model(kind, 2), corpus / kind)
        use((corpus / KINDS[0]).read_bytes(), scratch)  # Compiles the kernels before the clock starts.
        replaying = any(not argument.startswith("-") for argument in sys.argv[1:])
        seeds = [] if replaying else [str(corpus), str(FIXTURES)]
        arguments = [sys.argv[0], "-max_len=65536", *sys.argv[1:], *seeds]
        atheris.Setup(arguments, lambda data: use(data, scratch), custom_mutator=mutate)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
