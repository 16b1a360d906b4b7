"""PyTorch's formulations, in eager mode with preallocated outputs."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from rows import Inputs
from worker import Formulations, Prepared, serve

# A call, and the tensor that it writes.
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


def prepare(build: Callable[..., Call], inputs: Inputs, threads: int) -> Prepared:
    torch.set_num_threads(threads)
    # Copies have PyTorch's own alignment and huge pages. It would widen i32 indices in every call.
    tensors = {
        name: torch.tensor(array, dtype=torch.int64 if name == "index" else None)
        for name, array in inputs.items()
    }
    run, out = build(**tensors)
    return Prepared(run, out.numpy)


BUILDERS: dict[str, list[Callable[..., Call]]] = {
    "scalar_multiply": [mul_by_number, mul_by_half],
    "gather_last_dim": [gather],
    "gather_last_dim_grad": [scatter_add],
    "gather": [index_select, gather_expanded],
    "update_add": [index_add, scatter_add_expanded],
}
FORMULATIONS: Formulations = {
    op: {build.__name__: partial(prepare, build) for build in builders}
    for op, builders in BUILDERS.items()
}

if __name__ == "__main__":
    with torch.inference_mode():
        serve(FORMULATIONS)
