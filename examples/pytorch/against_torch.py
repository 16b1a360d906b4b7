"""Checks the custom ops against PyTorch's own. With `--time`, it also times them."""

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from unittest import TestCase

import torch
from tilewright_torch import gather_last_dim, gather_last_dim_grad, leaky_relu
from torch import Tensor

Gather = Callable[[Tensor, Tensor], Tensor]


def builtin(data: Tensor, index: Tensor) -> Tensor:
    return torch.gather(data, -1, index)


def both_ways(gather: Gather, data: Tensor, index: Tensor, grad: Tensor) -> tuple[Tensor, ...]:
    out = gather(data, index)
    return out, *torch.autograd.grad(out, data, grad)


def operands(dtype: torch.dtype, rows: list[int], width: int, picks: int) -> list[Tensor]:
    """Small whole numbers, whose sums are exact in any order."""
    data, grad = (torch.randint(-8, 8, (*rows, size)).to(dtype) for size in (width, picks))
    return [data.requires_grad_(), torch.randint(width, (*rows, picks)), grad]


def check() -> None:
    for dtype in torch.float32, torch.float16:
        for rows, width, picks in ([], 5, 9), ([3, 7], 33, 17), ([0], 4, 2), ([2], 4, 0), ([700], 512, 384):
            dense = operands(dtype, rows, width, picks)
            strided = [torch.stack([one, one], -1)[..., 0] for one in dense]
            for given in dense, strided:
                ours, theirs = both_ways(gather_last_dim, *given), both_ways(builtin, *given)
                torch.testing.assert_close(ours, theirs, rtol=0, atol=0)
        data, index, grad = operands(dtype, [4], 6, 5)
        torch.library.opcheck(gather_last_dim, (data, index))
        torch.library.opcheck(gather_last_dim_grad, (grad.requires_grad_(), index, 6))

    x = torch.randn(300, 70).T.requires_grad_()
    torch.library.opcheck(leaky_relu, (x, 0.1))
    outs = leaky_relu(x, 0.1), torch.nn.functional.leaky_relu(x, 0.1)
    torch.testing.assert_close(*((out, torch.autograd.grad(out.sum(), x)) for out in outs))

    raises = TestCase().assertRaises
    raises(IndexError, gather_last_dim, data, index + 6)
    raises(IndexError, gather_last_dim, data, index - 6)
    raises(TypeError, gather_last_dim, data.double(), index)
    raises(TypeError, gather_last_dim, data, index.float())
    raises(ValueError, gather_last_dim, data[1:], index)
    raises(TypeError, leaky_relu, data, 0.1)


def seconds(call: Callable[[], object]) -> float:
    time.sleep(0.25)  # until OpenMP has stopped spinning
    call()
    started = time.perf_counter()
    for _ in range(50):
        call()
    return (time.perf_counter() - started) / 50


def compare_times() -> None:
    for dtype in torch.float32, torch.float16:
        given = operands(dtype, [4608], 512, 384)
        calls = [partial(both_ways, gather, *given) for gather in (gather_last_dim, builtin)]
        rounds = [[seconds(call) for call in calls] for _ in range(15)]
        ours, theirs = (statistics.median(times) for times in zip(*rounds))
        print(f"{dtype}, forward and backward: {ours * 1e3:.2f} ms, {theirs / ours:.2f}x PyTorch")


if __name__ == "__main__":
    torch.manual_seed(0)
    check()
    print("the custom ops agree with PyTorch")
    if "--time" in sys.argv:
        compare_times()
