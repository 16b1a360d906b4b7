"""Our side of the rows that are called from Python: the module in python/tests/kernels."""

from functools import partial

import kernels
import numpy as np

from rows import Inputs
from worker import Prepared, serve


def leaky(inputs: Inputs, threads: int) -> Prepared:
    x, out = inputs["x"].copy(), np.empty_like(inputs["x"])
    return Prepared(partial(kernels.leaky, 0.1, x, out, threads=threads), lambda: out)


def diffuse(inputs: Inputs, threads: int) -> Prepared:
    x, out = inputs["x"].copy(), inputs["x"].copy()
    run = partial(kernels.diffuse, 0.2, x, out[1:-1, 1:-1], origin={"out": (1, 1)}, threads=threads)
    return Prepared(run, lambda: out)


def heat(inputs: Inputs, threads: int) -> Prepared:
    now, spare = inputs["x"].copy(), inputs["x"].copy()
    return Prepared(partial(kernels.heat, 32, now, spare, threads=threads), lambda: now)


if __name__ == "__main__":
    serve({f"python_{op.__name__}": {f"python_{op.__name__}": op} for op in [leaky, diffuse, heat]})
