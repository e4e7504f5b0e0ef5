"""Writes a run's model as ONNX: export_onnx.py RUN OUT [fused]. With `fused`, each GELU becomes the one
operator that onnxruntime has for it, in place of the standard's plain arithmetic."""

import sys

import easgd
import onnx


def fuse_gelus(model: onnx.ModelProto) -> None:
    """In a dense network, all that lies between two products is the activation."""
    nodes = list(model.graph.node)
    products = [place for place, node in enumerate(nodes) if node.op_type == "Gemm"]
    for before, after in reversed(list(zip(products, products[1:]))):
        ends = nodes[before].output, nodes[after].input[:1]
        nodes[before + 1:after] = [onnx.helper.make_node("FastGelu", *ends, domain="com.microsoft")]
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))


easgd.load(sys.argv[1]).to_onnx(sys.argv[2])
if sys.argv[3:]:
    exported = onnx.load(sys.argv[2], format="protobuf")
    fuse_gelus(exported)
    onnx.save(exported, sys.argv[2], format="protobuf")
