"""Trees as ONNX holds them: taken from XGBoost or from a model file, joined, and written out."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper

from batchmate.common.errors import ModelError
from batchmate.nn.families.trees.features import FEATURES
from batchmate.nn.onnx.graph import Graph
from batchmate.nn.providers.cpu_session import CPU
from batchmate.nn.providers.runtime import open_runtime, session_options
from batchmate.training.trees.examples import BATCH_SIZE, Floats
from batchmate.training.trees.links import Link

OPERATOR, DOMAIN, DOMAIN_VERSION = "TreeEnsembleRegressor", "ai.onnx.ml", 3
MAX_NODES = 30_000_000  # An ONNX file holds 2 GB at most.
ATTRIBUTES = {
    "nodes_treeids": np.int32,
    "nodes_nodeids": np.int32,
    "nodes_featureids": np.int32,
    "nodes_values": np.float32,
    "nodes_truenodeids": np.int32,  # 0 for a leaf, since the root is nobody's child
    "nodes_falsenodeids": np.int32,
    "target_treeids": np.int32,
    "target_nodeids": np.int32,
    "target_ids": np.int32,
    "target_weights": np.float32,
}


@dataclass(frozen=True)
class Ensemble:
    """Each output is the sum of a leaf from each of its trees."""

    arrays: Mapping[str, NDArray[Any]]  # by the names in ATTRIBUTES
    gains: NDArray[np.float64]  # by feature: how much its splits lowered the loss

    @classmethod
    def from_xgboost(cls, content: bytes) -> Self:
        """Read a model in XGBoost's JSON form."""
        model = json.loads(content)["learner"]["gradient_booster"]["model"]
        return cls.join(list(map(cls._from_tree, model["trees"], model["tree_info"])))

    @classmethod
    def _from_tree(cls, tree: Mapping[str, Any], output: int) -> Self:
        is_split = np.array(tree["left_children"]) >= 0
        (leaves,) = np.nonzero(~is_split)
        values = np.array(tree["split_conditions"])  # A leaf keeps its value there.
        columns = (
            np.zeros(len(is_split)),
            np.arange(len(is_split)),
            is_split * tree["split_indices"],
            is_split * values,
            is_split * tree["left_children"],
            is_split * tree["right_children"],
            np.zeros(len(leaves)),
            leaves,
            np.full(len(leaves), output),
            values[leaves],
        )
        named = zip(ATTRIBUTES.items(), columns, strict=True)
        arrays = {name: column.astype(dtype) for (name, dtype), column in named}
        gains = np.bincount(
            arrays["nodes_featureids"], is_split * tree["loss_changes"], len(FEATURES)
        )
        return cls(arrays, gains.astype(np.float64))

    @classmethod
    def from_onnx(cls, model: onnx.ModelProto, gains: Sequence[float]) -> Self:
        (node,) = (node for node in model.graph.node if node.op_type == OPERATOR)
        found = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        arrays = {name: np.array(found[name], dtype) for name, dtype in ATTRIBUTES.items()}
        return cls(arrays, np.array(gains, np.float64).reshape(len(FEATURES)))

    @classmethod
    def join(cls, parts: Sequence["Ensemble"], weights: Sequence[float] | None = None) -> Self:
        columns: dict[str, list[NDArray[Any]]] = {name: [] for name in ATTRIBUTES}
        trees = 0
        for part, weight in zip(parts, weights or [1] * len(parts), strict=True):
            for name, array in part.arrays.items():
                columns[name].append(array + trees if name.endswith("treeids") else array)
            columns["target_weights"][-1] = part.arrays["target_weights"] * np.float32(weight)
            trees += int(part.arrays["nodes_treeids"][-1]) + 1
        arrays = {name: np.concatenate(column) for name, column in columns.items()}
        return cls(arrays, np.sum([part.gains for part in parts], axis=0))

    @property
    def nodes(self) -> int:
        return len(self.arrays["nodes_nodeids"])

    def to_onnx(self, link: Link, metadata: Mapping[str, str]) -> bytes:
        if self.nodes > MAX_NODES:
            raise ModelError(
                f"{self.nodes} nodes are too many for ONNX; grow fewer or smaller trees"
            )
        graph = Graph("batchmate")
        sums = graph.node(
            OPERATOR,
            graph.input("features", len(FEATURES)),
            domain=DOMAIN,
            n_targets=link.width,
            nodes_modes=[
                b"BRANCH_LT" if child else b"LEAF" for child in self.arrays["nodes_truenodeids"]
            ],
            **{name: array.tolist() for name, array in self.arrays.items()},
        )
        graph.output(link.output, link.write(graph, sums), link.width)
        model = graph.finish(metadata)
        model.opset_import.append(helper.make_opsetid(DOMAIN, DOMAIN_VERSION))
        content: bytes = model.SerializeToString()
        return content

    def sums(self, features: NDArray[np.int8], width: int) -> Floats:
        runtime = open_runtime(self.to_onnx(Link(width), {}), CPU, session_options())
        parts = np.array_split(features, len(features) // BATCH_SIZE + 1)
        return np.concatenate(
            [runtime.run(None, {"features": np.float32(part)})[0] for part in parts]
        )
