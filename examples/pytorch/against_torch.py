"""Checks the custom ops against PyTorch's own. With `--time`, it also times them."""

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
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
    for dtype in torch.float32, torch.float16, torch.bfloat16:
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


class Both(torch.nn.Module):
    def forward(self, data: Tensor, index: Tensor) -> Tensor:
        return leaky_relu(gather_last_dim(data, index), 0.5)


def check_transforms() -> None:
    data, index, _ = operands(torch.float32, [4], 6, 5)
    expected = torch.nn.functional.leaky_relu(builtin(data, index), 0.5)
    exported = torch.export.export(Both(), (data, index)).module()
    for function in torch.vmap(Both()), torch.compile(Both(), fullgraph=True), exported:
        torch.testing.assert_close(function(data, index), expected)

    def twice_differentiated(out: Tensor) -> tuple[Tensor, ...]:
        (once,) = torch.autograd.grad(out.square().sum(), data, create_graph=True)
        return torch.autograd.grad(once.square().sum(), data)

    torch.testing.assert_close(twice_differentiated(Both()(data, index)), twice_differentiated(expected))
    x = torch.tensor([1.0, -1.0])
    with TestCase().assertRaises(NotImplementedError):
        torch.func.jvp(lambda x: leaky_relu(x, 0.5) + x, (x,), (torch.ones(2),))
    assert torch.func.jvp(lambda w: w * leaky_relu(x, 0.5), (x + 1,), (torch.ones(2),))[1].tolist() == [1, -0.5]
    with torch.autocast("cpu"):
        halves = torch.nn.Linear(6, 6)(data)
        torch.testing.assert_close(gather_last_dim(halves, index), builtin(halves, index))


def check_memory_and_threads() -> None:
    # It comes first, while no worker has been started.
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    both_ways(gather_last_dim, *operands(torch.float32, [4608], 512, 384))
    leaky_relu(torch.ones(1 << 22), 0.5)
    names = [path.read_text() for path in Path("/proc/self/task").glob("*/comm")]
    assert not any(name.startswith("tilewright") for name in names)
    torch.set_num_threads(threads)

    x = torch.ones(4)
    for tensor in leaky_relu(x, 0.5), x:
        assert tensor.resize_(1000).shape == (1000,)
    odd = torch.frombuffer(bytearray(b"-" + bytes(8)), dtype=torch.float32, offset=1)
    assert leaky_relu(odd, 0.5).tolist() == gather_last_dim(odd, torch.tensor([1, 0])).tolist() == [0, 0]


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
    check_memory_and_threads()
    check()
    check_transforms()
    print("the custom ops agree with PyTorch")
    if "--time" in sys.argv:
        compare_times()
