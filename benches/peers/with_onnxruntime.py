"""ONNX Runtime's formulations: small models whose inputs and output are bound in advance."""

from functools import partial

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from rows import Array, Inputs
from worker import Formulations, Prepared, serve


def described(name: str, array: Array) -> ValueInfoProto:
    element = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor_value_info(name, element, array.shape)


def bind(nodes: list[NodeProto], inputs: Inputs, out: Array, threads: int) -> Prepared:
    given = [described(name, array) for name, array in inputs.items()]
    graph = helper.make_graph(nodes, "row", given, [described("out", out)])
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 18)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    binding, in_place = session.io_binding(), onnxruntime.OrtValue.ortvalue_from_numpy
    for name, array in inputs.items():
        binding.bind_ortvalue_input(name, in_place(array))
    binding.bind_ortvalue_output("out", in_place(out))
    # The binding borrows the arrays, so the result's closure keeps them all alive.
    arrays = inputs | {"out": out}
    return Prepared(partial(session.run_with_iobinding, binding), lambda: arrays["out"])


def mul(inputs: Inputs, threads: int) -> Prepared:
    given = {"data": inputs["data"].copy(), "scale": inputs["scale"].astype(np.float16)}
    node = helper.make_node("Mul", list(given), ["out"])
    return bind([node], given, np.empty_like(given["data"]), threads)


def gather_elements(index_type: str, inputs: Inputs, threads: int) -> Prepared:
    given = {"data": inputs["data"].copy(), "index": inputs["index"].astype(index_type)}
    node = helper.make_node("GatherElements", list(given), ["out"], axis=1)
    return bind([node], given, np.empty(given["index"].shape, given["data"].dtype), threads)


def scatter_elements(index_type: str, inputs: Inputs, threads: int) -> Prepared:
    grad, index = inputs["grad"].copy(), inputs["index"].astype(index_type)
    zeros = np.zeros((len(grad), int(inputs["width"])), np.float32)
    scatter = partial(helper.make_node, "ScatterElements", axis=1, reduction="add")
    nodes = [scatter(["zeros", "index", "grad"], ["out"])]
    if grad.dtype == np.float16:  # The op cannot add halves.
        nodes = [
            helper.make_node("Cast", ["grad"], ["wide"], to=TensorProto.FLOAT),
            scatter(["zeros", "index", "wide"], ["sums"]),
            helper.make_node("Cast", ["sums"], ["out"], to=TensorProto.FLOAT16),
        ]
    given = {"zeros": zeros, "index": index, "grad": grad}
    return bind(nodes, given, np.empty(zeros.shape, grad.dtype), threads)


def gather(inputs: Inputs, threads: int) -> Prepared:
    table, index = inputs["table"].copy(), inputs["index"].astype(np.int64)
    node = helper.make_node("Gather", ["table", "index"], ["out"], axis=0)
    out = np.empty((len(index), table.shape[1]), table.dtype)
    return bind([node], {"table": table, "index": index}, out, threads)


def scatter_nd(inputs: Inputs, _threads: int) -> Prepared:
    table, index = inputs["table"].copy(), inputs["index"].astype(np.int64).reshape(-1, 1)
    given = {"table": table, "index": index, "updates": inputs["updates"].copy()}
    node = helper.make_node("ScatterND", list(given), ["out"], reduction="add")
    # With the table as its own output, the op does not copy it. On several threads it loses
    # updates to repeated rows.
    return bind([node], given, table, threads=1)


def encoder(inputs: Inputs, threads: int) -> Prepared:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    path = inputs["model_path"].tobytes().decode()
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    ids = inputs["ids"].astype(np.int64)
    mask = (np.arange(ids.shape[1]) < inputs["lengths"][:, None]).astype(np.int64)
    given = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
    run = partial(session.run, None, given)
    return Prepared(run, lambda: run()[0])


def matmul_integer(inputs: Inputs, threads: int) -> Prepared:
    """The weights are a constant, which it packs once."""
    nodes = [
        helper.make_node("Constant", [], ["b"], value=numpy_helper.from_array(inputs["b"])),
        helper.make_node("MatMulInteger", ["a", "b"], ["out"]),
    ]
    return bind(nodes, {"a": inputs["a"].copy()}, np.empty(inputs["a"].shape, np.int32), threads)


INDEX_TYPES = ["int32", "int64"]
FORMULATIONS: Formulations = {
    "scalar_multiply": {"Mul": mul},
    "gather_last_dim": {f"GatherElements, {i}": partial(gather_elements, i) for i in INDEX_TYPES},
    "gather_last_dim_grad": {
        f"ScatterElements, {i}": partial(scatter_elements, i) for i in INDEX_TYPES
    },
    "gather": {"Gather": gather},
    "matmul_bytes": {"MatMulInteger": matmul_integer},
    "encoder": {"InferenceSession": encoder},
    "update_add": {"ScatterND, one thread": scatter_nd},
}

if __name__ == "__main__":
    serve(FORMULATIONS)
