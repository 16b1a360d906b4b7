"""Numba's formulations: parallel and with `fastmath`, as loops, as array expressions and as a ufunc."""

from collections.abc import Callable
from functools import partial

import numba
import numpy as np
from numba import njit, prange

from rows import Array, Inputs
from worker import Formulations, Prepared, serve

SLOPE, RATE, FOUR = np.float32(0.1), np.float32(0.2), np.float32(4)
compiled = njit(parallel=True, fastmath=True)
Kernel = Callable[[Array, Array], object]


@compiled
def leaky_loop(x: Array, out: Array) -> None:
    for at in prange(len(x)):
        out[at] = x[at] if x[at] > 0 else SLOPE * x[at]


@numba.vectorize(["float32(float32)"], target="parallel", fastmath=True)
def leaky_ufunc(x: np.float32) -> np.float32:
    return x if x > 0 else SLOPE * x


@compiled
def loops(x: Array, out: Array) -> None:
    for i in prange(1, x.shape[0] - 1):
        for j in range(1, x.shape[1] - 1):
            around = x[i - 1, j] + x[i + 1, j] + x[i, j - 1] + x[i, j + 1]
            out[i, j] = x[i, j] + RATE * (around - FOUR * x[i, j])


@compiled
def rows(x: Array, out: Array) -> None:
    """No index can be negative, so none is checked for wrapping round."""
    for i in prange(x.shape[0] - 2):
        above, row, below, to = x[i], x[i + 1], x[i + 2], out[i + 1]
        for j in range(len(row) - 2):
            around = above[j + 1] + below[j + 1] + row[j] + row[j + 2]
            to[j + 1] = row[j + 1] + RATE * (around - FOUR * row[j + 1])


@compiled
def slices(x: Array, out: Array) -> None:
    around = x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:]
    out[1:-1, 1:-1] = x[1:-1, 1:-1] + RATE * (around - FOUR * x[1:-1, 1:-1])


def once(kernel: Kernel, inputs: Inputs, threads: int) -> Prepared:
    numba.set_num_threads(threads)
    x, out = inputs["x"].copy(), inputs["x"].copy()
    return Prepared(partial(kernel, x, out), lambda: out)


def heat(kernel: Kernel, inputs: Inputs, threads: int) -> Prepared:
    numba.set_num_threads(threads)
    now, spare = inputs["x"].copy(), inputs["x"].copy()

    def run() -> None:
        for _ in range(16):
            kernel(now, spare)
            kernel(spare, now)

    return Prepared(run, lambda: now)


STENCILS = [loops, rows, slices]
FORMULATIONS: Formulations = {
    "python_leaky": {"loop": partial(once, leaky_loop), "ufunc": partial(once, leaky_ufunc)},
    "python_diffuse": {kernel.__name__: partial(once, kernel) for kernel in STENCILS},
    "python_heat": {kernel.__name__: partial(heat, kernel) for kernel in STENCILS},
}

if __name__ == "__main__":
    serve(FORMULATIONS)
