"""Tilewright's gather, and a vertex of its own, as PyTorch custom ops with gradients."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from . import kernels  # type: ignore[attr-defined]


def _check(values: Tensor, index: Tensor) -> None:
    if values.dtype not in (torch.float32, torch.float16, torch.bfloat16) or index.dtype != torch.int64:
        raise TypeError(f"needs float32, float16 or bfloat16, and int64, not {values.dtype} and {index.dtype}")
    if min(values.dim(), index.dim()) == 0 or values.shape[:-1] != index.shape[:-1]:
        raise ValueError(f"shapes {values.shape} and {index.shape} must match but for the last")


def _indexing(kernel: Callable[..., None]) -> Callable[..., None]:
    """These kernels can fail only on an index."""

    @functools.wraps(kernel)
    def run(*arguments: Any, **named: Any) -> None:
        try:
            kernel(*arguments, **named)
        except RuntimeError as error:
            raise IndexError(error) from None

    return run


_gather, _scatter = _indexing(kernels.gather), _indexing(kernels.scatter)
kernels.gather_rows = lambda is_gradient, arrays: (_scatter if is_gradient else _gather)(*arrays)


# Each gradient is an op too, so these can be differentiated any number of times.
def _gather_backward(grad: Tensor, data_shape: torch.Size, index: Tensor) -> dict[str, Tensor]:
    return {"data": gather_last_dim_grad(grad, index, data_shape[-1])}


def _leaky_backward(name: str) -> Callable[..., dict[str, Tensor]]:
    return lambda grad, x, slope: {name: _leaky_relu_grad(x, grad, slope)}


@kernels.torch_op("tilewright::gather_last_dim", _gather, _gather_backward)
def gather_last_dim(data: Tensor, index: Tensor) -> Tensor:
    """`torch.gather(data, -1, index)`."""
    _check(data, index)
    return data.new_empty(index.shape)


@kernels.torch_op(
    "tilewright::gather_last_dim_grad", _scatter, lambda grad, index: {"grad": gather_last_dim(grad, index)}
)
def gather_last_dim_grad(grad: Tensor, index: Tensor, width: int) -> Tensor:
    """Adds `grad` into rows of `width` zeros, at `index`."""
    _check(grad, index)
    return grad.new_empty((*index.shape[:-1], width))


@kernels.torch_op("tilewright::leaky_relu", kernels.leaky_relu, _leaky_backward("x"))
def leaky_relu(x: Tensor, slope: float) -> Tensor:
    """`torch.nn.functional.leaky_relu`, for float32."""
    if x.dtype != torch.float32:
        raise TypeError(f"needs float32, not {x.dtype}")
    return x.new_empty(x.shape)


@kernels.torch_op("tilewright::leaky_relu_grad", kernels.leaky_relu_grad, _leaky_backward("values"))
def _leaky_relu_grad(x: Tensor, values: Tensor, slope: float) -> Tensor:
    return x.new_empty(x.shape)
