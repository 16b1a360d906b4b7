"""Tilewright's gather, and a vertex of its own, as PyTorch custom ops with gradients."""

import math
from typing import Any

import torch
from torch import Tensor

from . import kernels  # type: ignore[attr-defined]


def _rows(tensor: Tensor) -> Any:
    """The tensor's own memory as a matrix. Only one that is not contiguous is copied."""
    shape = math.prod(tensor.shape[:-1]), tensor.shape[-1]
    return tensor.detach().resolve_neg().contiguous().view(shape).numpy()


def _check(values: Tensor, index: Tensor) -> None:
    if values.dtype not in (torch.float32, torch.float16) or index.dtype != torch.int64:
        raise TypeError(f"needs float32 or float16 and int64, not {values.dtype} and {index.dtype}")
    if min(values.dim(), index.dim()) == 0 or values.shape[:-1] != index.shape[:-1]:
        raise ValueError(f"shapes {values.shape} and {index.shape} must match but for the last")


@torch.library.custom_op("tilewright::gather_last_dim", mutates_args=(), device_types="cpu")
def gather_last_dim(data: Tensor, index: Tensor) -> Tensor:
    """`torch.gather(data, -1, index)`."""
    out = _gathered(data, index)
    kernels.gather_rows(False, (_rows(data), _rows(index), _rows(out)))
    return out


@torch.library.custom_op("tilewright::gather_last_dim_grad", mutates_args=(), device_types="cpu")
def gather_last_dim_grad(grad: Tensor, index: Tensor, width: int) -> Tensor:
    """Adds `grad` into rows of `width` zeros, at `index`."""
    out = _scattered(grad, index, width)
    kernels.gather_rows(True, (_rows(grad), _rows(index), _rows(out)))
    return out


@gather_last_dim.register_fake
def _gathered(data: Tensor, index: Tensor) -> Tensor:
    _check(data, index)
    return data.new_empty(index.shape)


@gather_last_dim_grad.register_fake
def _scattered(grad: Tensor, index: Tensor, width: int) -> Tensor:
    _check(grad, index)
    return grad.new_empty((*index.shape[:-1], width))


def _keep_index(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.width = inputs[0].shape[-1]
    ctx.save_for_backward(inputs[1])


# Each is the other's gradient.
gather_last_dim.register_autograd(
    lambda ctx, grad: (gather_last_dim_grad(grad, ctx.saved_tensors[0], ctx.width), None),
    setup_context=_keep_index,
)
gather_last_dim_grad.register_autograd(
    lambda ctx, grad: (gather_last_dim(grad, ctx.saved_tensors[0]), None, None),
    setup_context=_keep_index,
)


@torch.library.custom_op("tilewright::leaky_relu", mutates_args=(), device_types="cpu")
def leaky_relu(x: Tensor, slope: float) -> Tensor:
    """`torch.nn.functional.leaky_relu`, for float32."""
    out = _like(x, slope)
    kernels.leaky_relu(slope, _rows(x.reshape(-1))[0], out.view(-1).numpy())
    return out


@leaky_relu.register_fake
def _like(x: Tensor, slope: float) -> Tensor:
    if x.dtype != torch.float32:
        raise TypeError(f"needs float32, not {x.dtype}")
    return x.new_empty(x.shape)


def _keep_input(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.slope = inputs[1]
    ctx.save_for_backward(inputs[0])


leaky_relu.register_autograd(
    lambda ctx, grad: (torch.where(ctx.saved_tensors[0] > 0, grad, grad * ctx.slope), None),
    setup_context=_keep_input,
)
