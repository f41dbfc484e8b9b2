"""A builder of ONNX graphs, in which arrays can stand among the names of tensors."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from hornbeam import __version__

DOUBLE, INT64, STRING = onnx.TensorProto.DOUBLE, onnx.TensorProto.INT64, onnx.TensorProto.STRING
_ML = "ai.onnx.ml"
_MOST_BYTES = 2**31 - 2**20
# onnxruntime 1.21 and 1.22 give wrong answers for some trees. This version makes them refuse the file.
_IR_VERSION = 12


class Graph:
    def __init__(self, input_names: Collection[str]) -> None:
        self._taken, self._count = set(input_names), 0
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []

    def _free(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        return name

    def _fresh(self, stem: str) -> str:
        self._count += 1
        return self._free(f"{stem}_{self._count}")

    def _tensor(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        self._constants.append(numpy_helper.from_array(np.asarray(value), self._fresh("constant")))
        return self._constants[-1].name

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        for key, value in attributes.items():
            if isinstance(value, np.ndarray):
                attributes[key] = numpy_helper.from_array(value)
        output, domain = self._fresh(kind), _ML if kind in ("TreeEnsemble", "LabelEncoder") else None
        self._nodes.append(
            helper.make_node(kind, list(map(self._tensor, inputs)), [output], domain=domain, **attributes)
        )
        return output

    def columns(self, matrix: str, positions: Any) -> str:
        return self.op("Gather", matrix, np.asarray(positions, np.int64), axis=1)

    def beside(self, matrices: Sequence[str]) -> str:
        return matrices[0] if len(matrices) == 1 else self.op("Concat", *matrices, axis=1)

    def input(self, name: str, element: int, width: int, description: str) -> str:
        self._inputs.append(helper.make_tensor_value_info(name, element, ["rows", width], description))
        return name

    def output(self, name: str, tensor: str, element: int, *width: int) -> None:
        self._nodes.append(helper.make_node("Identity", [tensor], [self._free(name)]))
        self._outputs.append(helper.make_tensor_value_info(self._free(name), element, ["rows", *width]))

    def finish(self, name: str, metadata: dict[str, str]) -> onnx.ModelProto:
        size = sum(node.ByteSize() for node in self._nodes) + sum(data.ByteSize() for data in self._constants)
        if size > _MOST_BYTES:
            raise ValueError(
                f"This model needs {size:,} bytes, and ONNX's limit is 2 GiB. Use fewer or smaller trees."
            )
        graph = helper.make_graph(self._nodes, name, self._inputs, self._outputs, self._constants)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid(_ML, 5)]
        proto = helper.make_model(
            graph,
            opset_imports=opsets,
            ir_version=_IR_VERSION,
            producer_name="hornbeam",
            producer_version=__version__,
        )
        helper.set_model_props(proto, metadata)
        return proto
