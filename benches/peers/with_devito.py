"""Devito's formulations of examples/wave: OpenMP, native code, and blocks that it has tuned itself."""

import os
from functools import partial

os.environ |= {"DEVITO_LANGUAGE": "openmp", "DEVITO_ARCH": "gcc", "DEVITO_LOGGING": "ERROR"}

import numpy as np
from devito import Buffer, Eq, Function, Grid, Operator, TimeFunction, configuration

from rows import Array, Inputs
from worker import Formulations, Prepared, serve

FLAGS = configuration["compiler"].cflags.copy()


def wave(levels: int, is_wide: bool, inputs: Inputs, threads: int) -> Prepared:
    """With two `levels` in time, the next pressure takes the place of the last."""
    configuration["autopadding"] = is_wide
    configuration["compiler"].cflags = FLAGS + ["-mprefer-vector-width=512"] * is_wide
    shape, steps, order = inputs["now"].shape, int(inputs["steps"]), int(inputs["order"])
    grid = Grid(shape=shape, extent=tuple(float(side - 1) for side in shape), dtype=np.float32)
    u = TimeFunction(name="u", grid=grid, time_order=2, space_order=order, save=Buffer(levels))
    courant = Function(name="courant", grid=grid, space_order=0)
    courant.data[:] = inputs["courant"]
    update = Eq(u.forward, 2 * u - u.backward + courant * u.laplace)
    operator = Operator([update], name="Wide" if is_wide else "Plain", subs=grid.spacing_map)
    turns = {"time_m": 1, "time_M": steps, "nthreads": threads}

    operator.apply(**turns, autotune=("aggressive", "destructive"))
    blocks = operator._state["autotuning"][-1]["tuned"]
    u.data[0], u.data[1] = inputs["before"], inputs["now"]

    def result() -> Array:
        return np.array(u.data[(steps + 1) % levels])

    return Prepared(lambda: operator.apply(**turns | blocks), result)


FORMULATIONS: Formulations = {
    "wave": {
        f"{levels} levels{', padded, widest vectors' * is_wide}": partial(wave, levels, is_wide)
        for levels in [2, 3]
        for is_wide in [False, True][: 1 + (os.uname().machine == "x86_64")]
    }
}

if __name__ == "__main__":
    serve(FORMULATIONS)
