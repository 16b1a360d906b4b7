"""The module in `kernels/`, against NumPy. `scripts/python` builds it and runs this."""

import inspect
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import kernels
import ml_dtypes
import mypy.api
import numpy as np
import pytest
import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensorMode

RNG = np.random.default_rng(0)
VIEWS: list[Callable[[Any], Any]] = [
    lambda x: x[:37, :41].copy(),
    lambda x: x[:41, :37].copy().T,
    lambda x: x[3:40, 5:46],
    lambda x: x[:74:2, 81::-2],
    lambda x: x[36::-1, :41],
]


def floats(*shape: int) -> Any:
    return RNG.uniform(-1, 1, shape).astype(np.float32)


def diffused(padded: Any) -> Any:
    around = padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]
    return padded[1:-1, 1:-1] + np.float32(0.2) * (around - 4 * padded[1:-1, 1:-1])


@pytest.mark.parametrize("threads", [None, 1, 3])
def test_any_strides_with_every_border(threads: int | None) -> None:
    modes: dict[Any, Any] = {"clamp": "edge", "wrap": "wrap", "mirror": "reflect", "symmetric": "symmetric"}
    for of_x in VIEWS:
        for of_out in VIEWS:
            x, out = of_x(floats(90, 90)), of_out(floats(90, 90))
            kernels.leaky(0.5, x, out, threads=threads)
            assert (out == np.where(x > 0, x, x / 2)).all()
            for border, mode in modes.items():
                kernels.diffuse(out=out, x=x, rate=0.2, border=border, threads=threads)
                assert (out == diffused(np.pad(x, 1, mode))).all()
            kernels.diffuse(0.2, x, out, border={"x": 7})
            assert (out == diffused(np.pad(x, 1, constant_values=7))).all()
            kernels.diffuse(0.2, x, out[1:-1, 1:-1], origin={"out": (1, 1)})
            assert (out[1:-1, 1:-1] == diffused(x)).all()


def test_libraries_mix_and_types_pick_the_instance() -> None:
    for name in ["float16", "bfloat16"]:
        sources = [
            torch.arange(6).to(getattr(torch, name)),
            jnp.arange(6, dtype=name),
            np.arange(6).astype(ml_dtypes.bfloat16 if name == "bfloat16" else name),
        ]
        for source in sources:
            out = torch.zeros(6, 2, dtype=getattr(torch, name))
            kernels.duplicate(from_=source, to=out[:, 1])
            assert out.tolist() == [[0, at] for at in range(6)]
    pixels, flipped = np.arange(24, dtype=np.uint8).reshape(2, 4, 3), np.empty((2, 4, 3), np.uint8)
    kernels.duplicate(pixels[:, ::-1], flipped)
    assert (flipped == pixels[:, ::-1]).all()


def test_lists_numbers_broadcasts_recurrences_and_empty_arrays() -> None:
    x, out = np.arange(6, dtype=np.int32).reshape(2, 3), np.empty((2, 3), np.int32)
    kernels.add_all([x, 10], out)
    assert (out == x + 10 + np.arange(3)).all()
    kernels.add_all((x, x[0], x[:, :1]), out)
    assert (out == x + x[0] + x[:, :1] + np.arange(3)).all()
    total, sums = np.zeros(2, np.int64), np.empty((2, 3), np.int64)
    kernels.running((1, "backward"), x.astype(np.int64), total, sums)
    assert (sums.tolist(), total.tolist()) == ([[3, 3, 2], [12, 9, 5]], [3, 12])
    kernels.leaky(0.5, torch.empty(0, 3), np.empty((0, 3), np.float32))


def test_slices_and_rows_take_any_view() -> None:
    weights, total = list(range(41)), np.zeros((), np.int32)
    for view in VIEWS:
        x, out = view(RNG.integers(9, size=(90, 90), dtype=np.int32)), np.zeros(74, np.int32)
        kernels.weigh(weights, x, out[::-2], total)
        assert (out[::-2] == x @ weights).all() and total == out.sum() and not out[::2].any()
    odd = torch.frombuffer(bytearray(b"-" + np.array([-2, 2], np.float32).tobytes()), dtype=torch.float32, offset=1)
    kernels.leaky(0.5, odd.clone(), odd)
    assert odd.tolist() == [-1, 2]


def test_parts_of_one_array_that_do_not_meet() -> None:
    both = floats(50, 2)
    kernels.leaky(0.0, both[:, 0], both[:, 1])
    assert (both[:, 1] == np.maximum(both[:, 0], 0)).all()


class Elsewhere:
    def __dlpack_device__(self) -> tuple[int, int]:
        return 2, 0

    def __dlpack__(self, **_: Any) -> object:
        raise AssertionError("it is refused before this")


def test_each_mistake_names_its_parameter() -> None:
    x, out, frozen, ints = floats(4, 4), floats(4, 4), floats(4, 4), np.ones((4, 2), np.int32)
    frozen.flags.writeable = False
    freed = torch.ones(8, 4)[4:]
    freed.untyped_storage().resize_(0)
    mistakes: list[tuple[Any, str, Callable[[], None]]] = [
        (ValueError, "`x` and `out` overlap", lambda: kernels.leaky(1, x, x)),
        (ValueError, "`x` and `out` overlap", lambda: kernels.leaky(1, x[1:], x[:-1])),
        (ValueError, "`x` and `out` overlap", lambda: kernels.leaky(1, torch.from_numpy(x).T, x)),
        (ValueError, "`out` is written, but its elements overlap", lambda: kernels.leaky(1, x, torch.ones(4).expand(4, 4))),
        (ValueError, "`out` is written, but is read-only", lambda: kernels.leaky(1, x, frozen)),
        (ValueError, "`out` is written, but is read-only", lambda: kernels.leaky(1, x, jnp.ones((4, 4)))),
        (ValueError, "`now` is written, but is read-only", lambda: kernels.heat(2, frozen, out)),
        (ValueError, "`now` and `spare` overlap", lambda: kernels.heat(2, x, x)),
        (ValueError, "`x`: it must be on the CPU", lambda: kernels.leaky(1, Elsewhere(), out)),
        (ValueError, "`x`: it must be on the CPU", lambda: kernels.leaky(1, torch.ones(4, device="meta"), out)),
        (ValueError, "`x`: it lies outside its storage", lambda: kernels.leaky(1, freed, out)),
        (ValueError, "`x`: it requires a gradient", lambda: kernels.leaky(1, torch.ones(4, requires_grad=True), out)),
        (ValueError, "`x`: it is a negated view", lambda: kernels.leaky(1, torch._neg_view(torch.ones(4)), out)),
        (ValueError, "`x`", lambda: kernels.leaky(1, x[:3], out)),
        (ValueError, "`x`", lambda: kernels.diffuse(1, x, out)),
        (ValueError, "`x` has the shape", lambda: kernels.leaky(1, x, out[:2, :2])),
        (ValueError, "`x` has the shape", lambda: kernels.diffuse(1, x, out[1:-1], border="wrap")),
        (ValueError, "`path`: ", lambda: kernels.handshake("\ud800", np.zeros(1, np.uint8))),
        (ValueError, "`border`: it is 'clamp'", lambda: kernels.diffuse(1, x, out, border="edge")),
        (ValueError, "`border` names `out`", lambda: kernels.diffuse(1, x, out, border={"out": 0})),
        (ValueError, "origin", lambda: kernels.diffuse(1, x, out, border=0, origin={"out": [1]})),
        (ValueError, "`total` takes one element", lambda: kernels.weigh([1, 1], ints, ints[:, 0] + 0, ints + 0)),
        (ValueError, "`from_` has the shape", lambda: kernels.duplicate(np.ones(4, np.uint8), np.ones(3, np.uint8))),
        (ValueError, "threads", lambda: kernels.leaky(1, x, out, threads=0)),
        (TypeError, "`x` takes float32, not float64", lambda: kernels.leaky(1, np.ones(4), out)),
        (TypeError, "`to` takes float64, not float32", lambda: kernels.duplicate(np.ones(4), out)),
        (TypeError, "`from_` takes bfloat16 or float16 or float64 or uint8, not bool", lambda: kernels.duplicate(x > 0, out)),
        (TypeError, "`x` takes 2 arrays or 3 arrays, not 1", lambda: kernels.add_all([ints], ints + 0)),
        (TypeError, "`x`: it takes an array", lambda: kernels.leaky(1, [1.0], out)),
        (TypeError, "`x`: ", lambda: kernels.leaky(1, x.astype(">f4"), out)),
        (TypeError, "`out` is written, so it takes an array", lambda: kernels.leaky(1, x, 0.0)),
        (TypeError, "`slope`: ", lambda: kernels.leaky("steep", x, out)),
        (TypeError, "is missing `out`", lambda: kernels.leaky(1, x)),
        (TypeError, "is given `x` twice", lambda: kernels.leaky(1, x, out, x=x)),
        (TypeError, "has no parameter `y`", lambda: kernels.leaky(1, x, out, y=x)),
        (OverflowError, "`steps`: ", lambda: kernels.heat(-1, x, out)),
        (RuntimeError, "1 weights do not suit a row of 2", lambda: kernels.weigh([1], ints, ints[:, 0] + 0, ints[0, :1] + 0)),
    ]
    for kind, words, call in mistakes:
        with pytest.raises(kind, match=words):
            call()


def test_an_argument_cannot_free_an_earlier_one() -> None:
    x = torch.ones(1 << 20)

    class Resizing:
        def __dlpack_device__(self) -> tuple[int, int]:
            return 1, 0

        def __dlpack__(self, **options: Any) -> object:
            x.untyped_storage().resize_(0)
            return np.ones(1 << 20, np.float32).__dlpack__(**options)

    with pytest.raises(ValueError, match="`x`"):
        kernels.leaky(1, x, Resizing())


def test_a_subclass_cannot_free_an_earlier_tensor() -> None:
    x = torch.ones(1 << 20)

    class Resizing(Tensor):
        @classmethod
        def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            x.untyped_storage().resize_(0)
            return super().__torch_function__(function, types, args, kwargs)

    with pytest.raises(ValueError, match="`x`"):
        kernels.leaky(1, x, torch.empty(1 << 20).as_subclass(Resizing))


def test_memory_that_is_not_there_is_refused() -> None:
    class Narrow:
        dtype = "bfloat16"

        def __dlpack__(self, **_: Any) -> object:
            raise BufferError

        def view(self, _: str) -> Any:
            return np.zeros(1, np.uint8)

    with pytest.raises(TypeError, match="not two bytes"):
        kernels.duplicate(torch.ones(1, dtype=torch.bfloat16), Narrow())
    with FakeTensorMode():
        fake = torch.ones(9)[1:]
    with pytest.raises((ValueError, RuntimeError), match="`x`"):
        kernels.leaky(1, fake, np.empty(8, np.float32))


def test_autograd_sees_a_write() -> None:
    x = torch.full((3,), 2.0)
    y = (torch.ones(3, requires_grad=True) * x).sum()
    kernels.leaky(0.5, np.float32(7), x)
    assert x.tolist() == [7, 7, 7]
    with pytest.raises(RuntimeError, match="inplace"):
        y.backward()


def test_other_threads_run_meanwhile(tmp_path: Path) -> None:
    flag, was_removed = tmp_path / "flag", np.zeros(1, np.uint8)
    thread = threading.Thread(target=kernels.handshake, args=(str(flag), was_removed))
    thread.start()
    while thread.is_alive() and not flag.exists():
        pass
    flag.unlink(missing_ok=True)
    thread.join()
    assert was_removed[0] == 1


def test_a_graph_on_any_view() -> None:
    for view in VIEWS:
        now = view(floats(90, 90))
        expected = now.copy()
        for _ in range(5):
            expected[1:-1, 1:-1] = diffused(expected)
        kernels.heat(5, now, spare=now.copy())
        assert (now == expected).all()


def test_engines_are_kept_by_shape_and_type() -> None:
    def build_number(length: int, dtype: Any = np.float32) -> int:
        x, out, builds = jnp.arange(length, dtype=dtype), np.empty(length, dtype), np.zeros((), np.uint32)
        kernels.counted(x, out, builds)
        assert out.tolist() == [max(0, 2 * at - 1) for at in range(length)]
        return int(builds)

    assert [build_number(3), build_number(4), build_number(3), build_number(3, np.int32)] == [0, 1, 0, 2]
    for length in range(5, 25):
        build_number(length)
    assert build_number(3) == 23


def test_signatures_docs_and_the_stub(tmp_path: Path) -> None:
    assert str(inspect.signature(kernels.leaky)) == "(slope, x, out, *, border=None, origin=None, threads=None)"
    assert kernels.leaky.__doc__ == 'Scales what is below zero.\n\nIt says "so".'
    assert kernels.heat.__doc__ == "Some steps of the heat equation."
    (tmp_path / "kernels.pyi").write_text(kernels.__stub__)
    uses = ["kernels.diffuse(0.2, x, x, border='wrap')", "kernels.heat(0.5, x, x)"]
    (tmp_path / "use.py").write_text("\n".join(["import kernels, numpy", "x = numpy.ones(3)", *uses]))
    report, _, _ = mypy.api.run([str(tmp_path), "--cache-dir", str(tmp_path / "cache")])
    assert "use.py:4: error" in report and "Found 1 error" in report


def test_a_torch_op_of_two_vertices() -> None:
    @kernels.torch_op("tests::leaky", kernels.leaky, kernels.leaky_grad)
    def leaky(x: Tensor, slope: float = 0.25) -> Tensor:
        return x.new_empty(x.shape)

    x = torch.randn(30, 7).T.requires_grad_()
    torch.library.opcheck(leaky, (x, 0.1))
    outs = leaky(x), torch.compile(leaky, backend="aot_eager", fullgraph=True)(x), torch.nn.functional.leaky_relu(x, 0.25)
    results = [(out, torch.autograd.grad(out.square().sum(), x)) for out in outs]
    torch.testing.assert_close(results[:2], [results[2]] * 2)
    with pytest.raises(NotImplementedError, match="forward-mode"):
        torch.func.jvp(leaky, (x.detach(),), (x.detach(),))
