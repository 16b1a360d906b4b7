"""PyTorch's formulations: eager with preallocated outputs, and some under `torch.compile`."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from rows import Inputs
from worker import Formulations, Prepared, serve

# A call, and the tensor that it writes or, if it allocates one, its first result.
Call = tuple[Callable[[], object], Tensor]


def mul_by_number(data: Tensor, scale: Tensor) -> Call:
    out = torch.empty_like(data)
    return partial(torch.mul, data, scale.item(), out=out), out


def mul_by_half(data: Tensor, scale: Tensor) -> Call:
    out = torch.empty_like(data)
    return partial(torch.mul, data, scale.half(), out=out), out


def gather(data: Tensor, index: Tensor) -> Call:
    out = data.new_empty(index.shape)
    return partial(torch.gather, data, 1, index, out=out), out


def scatter_add(grad: Tensor, index: Tensor, width: Tensor) -> Call:
    out = grad.new_empty(len(grad), int(width))
    return lambda: out.zero_().scatter_add_(1, index, grad), out


def index_select(table: Tensor, index: Tensor) -> Call:
    out = table.new_empty(len(index), table.shape[1])
    return partial(torch.index_select, table, 0, index, out=out), out


def gather_expanded(table: Tensor, index: Tensor) -> Call:
    out = table.new_empty(len(index), table.shape[1])
    return partial(torch.gather, table, 0, index[:, None].expand_as(out), out=out), out


def index_add(table: Tensor, index: Tensor, updates: Tensor) -> Call:
    return partial(table.index_add_, 0, index, updates), table


def scatter_add_expanded(table: Tensor, index: Tensor, updates: Tensor) -> Call:
    return partial(table.scatter_add_, 0, index[:, None].expand_as(updates), updates), table


def mm(a: Tensor, b: Tensor, transposed: Tensor) -> Call:
    out = torch.empty_like(a)
    return partial(torch.mm, a, b.T if int(transposed) else b, out=out), out


def mm_bf16(a: Tensor, b: Tensor) -> Call:
    out = torch.empty_like(a)
    a, b, halves = (x.view(torch.bfloat16) for x in [a, b, out])
    return partial(torch.mm, a, b, out=halves), out


def mm_bf16_transposed(a: Tensor, b: Tensor) -> Call:
    return mm_bf16(a, b.T.contiguous().T)


def packed_linear(a: Tensor, b: Tensor) -> Call:
    """What `torch.compile` makes of a frozen `Linear`: oneDNN, on weights that it has packed."""
    a, weights = a.view(torch.bfloat16), b.view(torch.bfloat16).T.contiguous()
    packed = torch.ops.mkldnn._reorder_linear_weight(weights, len(a))
    run = partial(torch.ops.mkldnn._linear_pointwise, a, packed, None, "none", [], "")
    return run, run().view(torch.uint16)


def int_mm(a: Tensor, b: Tensor) -> Call:
    out = torch.empty_like(a, dtype=torch.int32)
    return partial(torch._int_mm, a.view(torch.int8), b, out=out), out


def int_mm_transposed(a: Tensor, b: Tensor) -> Call:
    return int_mm(a, b.T.contiguous().T)


def gelu(x: Tensor) -> Call:
    out = torch.empty_like(x)
    return partial(torch.ops.aten.gelu.out, x, out=out), out


def softmax(x: Tensor) -> Call:
    out = torch.empty_like(x)
    return partial(torch.softmax, x, 1, out=out), out


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Call:
    run = partial(functional.layer_norm, x, weight.shape, weight, bias, 1e-12)
    return run, run()


def cross_entropy(x: Tensor, index: Tensor) -> Call:
    run = partial(functional.cross_entropy, x, index, reduction="none")
    return run, run()


def compiled(function: Callable[..., Tensor], *inputs: Tensor) -> Call:
    """The first call, made here, compiles `function` for these shapes and this many threads."""
    run = partial(torch.compile(function, fullgraph=True, dynamic=False), *inputs)
    return run, run()


def compiled_gelu(x: Tensor) -> Call:
    return compiled(lambda x: functional.gelu(x), x)


def compiled_softmax(x: Tensor) -> Call:
    return compiled(lambda x: torch.softmax(x, 1), x)


def compiled_layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Call:
    def layer(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return functional.layer_norm(x, weight.shape, weight, bias, 1e-12)

    return compiled(layer, x, weight, bias)


def compiled_cross_entropy(x: Tensor, index: Tensor) -> Call:
    return compiled(lambda x, index: functional.cross_entropy(x, index, reduction="none"), x, index)


def prepare(build: Callable[..., Call], inputs: Inputs, threads: int) -> Prepared:
    torch.set_num_threads(threads)
    # Copies have PyTorch's own alignment and huge pages. It would widen i32 indices in every call.
    tensors = {
        name: torch.tensor(array, dtype=torch.int64 if name == "index" else None)
        for name, array in inputs.items()
    }
    run, out = build(**tensors)
    return Prepared(run, out.numpy)


# Takes the padded tokens, which of them are real, the weights, the biases and the number of heads.
Layer = Callable[[Tensor, Tensor, Tensor, Tensor, int], Callable[[], Tensor]]


def scaled_dot_product(
    x: Tensor, real: Tensor, weights: Tensor, biases: Tensor, heads: int
) -> Callable[[], Tensor]:
    def layer() -> Tensor:
        projected = functional.linear(x, weights[:3].flatten(0, 1), biases[:3].flatten())
        query, key, value = projected.view(*real.shape, 3, heads, -1).permute(2, 0, 3, 1, 4)
        context = functional.scaled_dot_product_attention(query, key, value, real[:, None, None])
        return functional.linear(context.transpose(1, 2).flatten(2), weights[3], biases[3])

    return layer


def multihead_attention(
    x: Tensor, real: Tensor, weights: Tensor, biases: Tensor, heads: int
) -> Callable[[], Tensor]:
    module = torch.nn.MultiheadAttention(x.shape[-1], heads, batch_first=True).eval()
    parameters = {
        "in_proj_weight": weights[:3].flatten(0, 1),
        "in_proj_bias": biases[:3].flatten(),
        "out_proj.weight": weights[3],
        "out_proj.bias": biases[3],
    }
    module.load_state_dict(parameters)
    padding = ~real
    return lambda: module(x, x, x, key_padding_mask=padding, need_weights=False)[0]


def prepare_padded(build: Layer, inputs: Inputs, threads: int) -> Prepared:
    """Padding the batch, and packing the result again, are not timed."""
    torch.set_num_threads(threads)
    tokens, weights, biases = (torch.tensor(inputs[n]) for n in ["tokens", "weights", "biases"])
    lengths = torch.tensor(inputs["lengths"], dtype=torch.int64)
    real = torch.arange(int(lengths.max())) < lengths[:, None]
    padded = tokens.new_zeros(*real.shape, tokens.shape[1])
    padded[real] = tokens
    layer = build(padded, real, weights, biases, int(inputs["heads"]))
    return Prepared(layer, lambda: layer()[real].numpy())


LAYERS: list[Layer] = [scaled_dot_product, multihead_attention]
BUILDERS: dict[str, list[Callable[..., Call]]] = {
    "scalar_multiply": [mul_by_number, mul_by_half],
    "gather_last_dim": [gather],
    "gather_last_dim_grad": [scatter_add],
    "gather": [index_select, gather_expanded],
    "update_add": [index_add, scatter_add_expanded],
    "matmul": [mm],
    "matmul_bf16": [mm_bf16, mm_bf16_transposed]
    + [packed_linear] * torch.ops.mkldnn._is_mkldnn_bf16_supported(),
    "matmul_bytes": [int_mm, int_mm_transposed],
    "gelu": [gelu, compiled_gelu],
    "softmax": [softmax, compiled_softmax],
    "layer_norm": [layer_norm, compiled_layer_norm],
    "cross_entropy": [cross_entropy, compiled_cross_entropy],
}
FORMULATIONS: Formulations = {
    op: {build.__name__: partial(prepare, build) for build in builders}
    for op, builders in BUILDERS.items()
} | {"attention": {layer.__name__: partial(prepare_padded, layer) for layer in LAYERS}}

if __name__ == "__main__":
    with torch.inference_mode():
        serve(FORMULATIONS)
