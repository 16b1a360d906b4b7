"""JAX's formulations, compiled ahead of time and with no bounds checks.

Each takes the previous result as `out`. Donating that lets XLA write the new one in its place.
JAX has no thread count: it uses the cores that compare.py leaves to the process.
"""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rows import Inputs
from worker import Formulations, Prepared, serve

UNCHECKED = "promise_in_bounds"


def multiply(out: Array, data: Array, scale: Array) -> Array:
    return data * scale.astype(data.dtype)


def take_along_axis(out: Array, data: Array, index: Array) -> Array:
    return jnp.take_along_axis(data, index, axis=1, mode=UNCHECKED, wrap_negative_indices=False)


def take(out: Array, table: Array, index: Array) -> Array:
    return table.at[index].get(mode=UNCHECKED, wrap_negative_indices=False)


def add_at(out: Array, index: Array, updates: Array) -> Array:
    return out.at[index].add(updates, mode=UNCHECKED, wrap_negative_indices=False)


def scatter_add(out: Array, grad: Array, index: Array) -> Array:
    return jax.vmap(add_at)(jnp.zeros_like(out), index, grad)


def scatter_add_in_f32(out: Array, grad: Array, index: Array) -> Array:
    return scatter_add(out.astype(np.float32), grad.astype(np.float32), index).astype(out.dtype)


def prepare(
    function: Callable[..., Array], donate: bool, inputs: Inputs, _threads: int
) -> Prepared:
    arrays = {name: jnp.array(array) for name, array in inputs.items()}
    if "updates" in arrays:
        out = arrays.pop("table")
    elif "width" in arrays:
        out = jnp.zeros((len(arrays["grad"]), int(arrays.pop("width"))), arrays["grad"].dtype)
    else:
        out = jnp.zeros_like(jax.eval_shape(function, None, **arrays))
    jitted = jax.jit(function, donate_argnums=(0,) if donate else (), keep_unused=donate)
    compiled = jitted.lower(out, **arrays).compile()

    def run() -> None:
        nonlocal out
        out = compiled(out, **arrays).block_until_ready()

    # A view would stop the buffer from being donated.
    return Prepared(run, lambda: np.array(out.copy()))


FUNCTIONS: dict[str, list[Callable[..., Array]]] = {
    "scalar_multiply": [multiply],
    "gather_last_dim": [take_along_axis],
    "gather_last_dim_grad": [scatter_add, scatter_add_in_f32],
    "gather": [take],
    "update_add": [add_at],
}
FORMULATIONS: Formulations = {
    op: {
        function.__name__ + (", donated" if donate else ""): partial(prepare, function, donate)
        for function in functions
        for donate in (True, False)
    }
    for op, functions in FUNCTIONS.items()
}

if __name__ == "__main__":
    serve(FORMULATIONS)
