"""A model as an ONNX graph in double precision."""

from __future__ import annotations

from typing import Any

from hornbeam.exports.optional import require
from hornbeam.model.model import Model


def to_onnx(model: Model) -> Any:
    """An `onnx.ModelProto` whose outputs are `prediction`, `probabilities` and, for one tree, `leaf`."""
    require("onnx", "Exporting to ONNX", "onnx")
    from hornbeam.exports.onnx.scoring import build

    return build(model)
