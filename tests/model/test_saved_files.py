"""Files that an earlier Hornbeam wrote must go on loading and predicting. Never write them again."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from hornbeam.model.file import load_model

FOLDER = Path(__file__).parent / "format-1"
EXPECTED = json.loads((FOLDER / "expected.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", EXPECTED["models"])
def test_a_file_of_format_1_predicts_as_when_it_was_saved(name):
    expected = EXPECTED["models"][name]
    model, rows = load_model(FOLDER / f"{name}.json"), pd.DataFrame(EXPECTED["rows"][expected["rows"]])
    assert model.estimator == expected["estimator"]
    np.testing.assert_allclose(model.estimates(rows), expected["estimates"], rtol=1e-12)
    if model.schema.is_classification:
        assert model.predict(rows).tolist() == expected["labels"]
