"""The rows of the comparison, and their seeded inputs."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from functools import partial
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

Array = NDArray[Any]
Inputs = dict[str, Array]

VOCABULARY, EMBEDDING, TOKENS = 50257, 768, 8192


class Family(Enum):
    """A kind of work. Each counts once in the headline, however many rows it has."""

    ELEMENTWISE = "elementwise"
    GATHERS = "gathers and their gradients"
    IMAGES = "images"
    GRIDS = "3-D grids"
    LAYERS = "row-wise layers"
    PRODUCTS = "products"
    NARROW = "products of halves and bytes"
    MODELS = "whole models"
    PYTHON = "kernels called from Python"


# By op.
FAMILIES = {
    "scalar_multiply": Family.ELEMENTWISE,
    "gelu": Family.ELEMENTWISE,
    "gather_last_dim": Family.GATHERS,
    "gather_last_dim_grad": Family.GATHERS,
    "gather": Family.GATHERS,
    "update_add": Family.GATHERS,
    "blur": Family.IMAGES,
    "unsharp": Family.IMAGES,
    "harris": Family.IMAGES,
    "pyramid": Family.IMAGES,
    "camera": Family.IMAGES,
    "recursive": Family.IMAGES,
    "bilateral": Family.IMAGES,
    "wave": Family.GRIDS,
    "softmax": Family.LAYERS,
    "layer_norm": Family.LAYERS,
    "cross_entropy": Family.LAYERS,
    "matmul": Family.PRODUCTS,
    "matmul_bf16": Family.NARROW,
    "matmul_bytes": Family.NARROW,
    "attention": Family.MODELS,
    "encoder": Family.MODELS,
    "python_leaky": Family.PYTHON,
    "python_diffuse": Family.PYTHON,
    "python_heat": Family.PYTHON,
}


@dataclass(frozen=True)
class Row:
    name: str
    op: str
    inputs: Callable[[np.random.Generator], Inputs]
    # How far a peer's answer may be from ours: zero, unless it may sum in another order or type.
    tolerance: float = 0.0

    @property
    def family(self) -> Family:
        return FAMILIES[self.op]


def floats(rng: np.random.Generator, shape: tuple[int, ...], dtype: str = "float32") -> Array:
    return (2 * rng.random(shape, dtype=np.float32) - 1).astype(dtype, copy=False)


def scaling(count: int, rng: np.random.Generator) -> Inputs:
    # A half holds this scale exactly, so peers may multiply by it in either type.
    return {"data": floats(rng, (count,), "float16"), "scale": np.array(0.3125, np.float32)}


def picking(dtype: str, rows: int, width: int, picks: int, rng: np.random.Generator) -> Inputs:
    index = rng.integers(width, size=(rows, picks), dtype=np.int32)
    return {"data": floats(rng, (rows, width), dtype), "index": index}


def scattering(dtype: str, rows: int, width: int, picks: int, rng: np.random.Generator) -> Inputs:
    index = rng.integers(width, size=(rows, picks), dtype=np.int32)
    grad = floats(rng, (rows, picks), dtype)
    return {"grad": grad, "index": index, "width": np.array(width, np.uint32)}


def looking_up(exponent: float, rng: np.random.Generator) -> Inputs:
    weights = rng.permutation(np.arange(1.0, VOCABULARY + 1) ** -exponent)
    index = rng.choice(VOCABULARY, TOKENS, p=weights / weights.sum()).astype(np.int32)
    return {"table": floats(rng, (VOCABULARY, EMBEDDING)), "index": index}


def updating(exponent: float, rng: np.random.Generator) -> Inputs:
    return looking_up(exponent, rng) | {"updates": floats(rng, (TOKENS, EMBEDDING))}


def attending(sentences: int, rng: np.random.Generator) -> Inputs:
    """A layer with the sizes of all-MiniLM-L6-v2's: the query, key, value and output, stacked."""
    width, lengths = 384, rng.integers(8, 128, size=sentences, dtype=np.uint32, endpoint=True)
    return {
        "tokens": floats(rng, (int(lengths.sum()), width)),
        "lengths": lengths,
        "weights": floats(rng, (4, width, width)) * (3 / width**0.5),
        "biases": floats(rng, (4, width)),
        "heads": np.array(12, np.uint32),
    }


def filtering(clamped: bool, rng: np.random.Generator) -> Inputs:
    return {"image": floats(rng, (4096, 4096)), "clamped": np.array(clamped, np.uint32)}


def picturing(width: int, height: int, is_raw: bool, rng: np.random.Generator) -> Inputs:
    """Grainy rings, since how alike neighbours are matters to a histogram or a look-up."""
    y, x = np.ogrid[:height, :width]
    image = 0.5 + 0.4 * np.sin((x * x + y * y) / 2e5) + 0.05 * floats(rng, (height, width))
    # In 1024ths, so that no pixel lies within a rounding error of another bin.
    levels = (1024 * image).astype(np.uint16) | (not is_raw)
    return {"image": levels if is_raw else (levels / 1024).astype(np.float32)}


def sounding(shape: tuple[int, ...], order: int, rng: np.random.Generator) -> Inputs:
    """Noise, since the quiet around a pulse would hold subnormals, which only Devito flushes."""
    now = floats(rng, shape)
    return {
        "now": now,
        "before": 0.9 * now,
        "courant": 0.1 + 0.04 * floats(rng, shape),
        "order": np.array(order, np.uint32),
        "steps": np.array(21, np.uint32),
    }


def layering(extra: list[str], rng: np.random.Generator) -> Inputs:
    inputs = {"x": 4 * floats(rng, (4096, 1024))} | {name: floats(rng, (1024,)) for name in extra}
    return inputs | ({"index": rng.integers(1024, size=4096, dtype=np.int32)} if "index" in extra else {})


def multiplying(rows: int, side: int, transposed: bool, rng: np.random.Generator) -> Inputs:
    a, b = floats(rng, (rows, side)), floats(rng, (side, side))
    return {"a": a, "b": b, "transposed": np.array(transposed, np.uint32)}


def multiplying_bf16(rows: int, rng: np.random.Generator) -> Inputs:
    """The bits of eighths, whose sums are exact in any order."""
    a, b = (rng.integers(-8, 9, (side, 4096)).astype(np.float32) / 8 for side in [rows, 4096])
    return {name: (x.view(np.uint32) >> 16).astype(np.uint16) for name, x in [("a", a), ("b", b)]}


def multiplying_bytes(rows: int, rng: np.random.Generator) -> Inputs:
    """`a` means the same with a sign or without, since each peer takes only one of those."""
    a = rng.integers(128, size=(rows, 4096), dtype=np.uint8)
    return {"a": a, "b": rng.integers(-128, 128, (4096, 4096), dtype=np.int8)}


def encoding(sentences: int, tokens: int, rng: np.random.Generator) -> Inputs:
    """The last of several sentences is padded. Each side gets the path of its own model's file."""
    weights = hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors")
    model = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    lengths = np.full(sentences, tokens, np.uint32)
    lengths[1:][-1:] -= 9
    return {
        "ids": rng.integers(1000, 30000, size=(sentences, tokens), dtype=np.uint32),
        "lengths": lengths,
        "weights_path": np.frombuffer(weights.encode(), np.uint8),
        "model_path": np.frombuffer(model.encode(), np.uint8),
    }


SIZES = [(64, 512, 256), (4608, 512, 384), (32768, 1024, 1024)]
# Each type, with the tolerance of its sums.
TYPES = [("f32", "float32", 1e-5), ("f16", "float16", 2e-2)]
SKEWS = [("uniform", 0.0), ("Zipf", 1.0)]

ROWS = [
    *(
        Row(f"scalar multiply {size}", "scalar_multiply", partial(scaling, count))
        for size, count in [("64 Ki", 1 << 16), ("1 Mi", 1 << 20), ("64 Mi", 1 << 26)]
    ),
    *(
        Row(
            f"{name} {short} {'x'.join(map(str, size))}",
            op,
            partial(inputs, dtype, *size),
            tolerance if inputs is scattering else 0.0,
        )
        for name, op, inputs in [
            ("gather", "gather_last_dim", picking),
            ("gradient", "gather_last_dim_grad", scattering),
        ]
        for short, dtype, tolerance in TYPES
        for size in SIZES
    ),
    *(Row(f"embedding {name}", "gather", partial(looking_up, skew)) for name, skew in SKEWS),
    *(
        Row(f"update_add {name}", "update_add", partial(updating, skew), 1e-3)
        for name, skew in SKEWS
    ),
    Row("attention, packed against padded", "attention", partial(attending, 256), 1e-3),
    *(
        Row(f"{name}{', clamped' * clamped}", name.lower(), partial(filtering, clamped), 1e-4)
        for name in ["blur", "unsharp", "Harris"]
        for clamped in [False, True]
    ),
    *(
        Row(f"{name} {width}x{height}", op, partial(picturing, width, height, op == "camera"), tolerance)
        for name, op, tolerance in [
            ("Laplacian pyramid", "pyramid", 1e-4),
            ("camera", "camera", 0.0),
            ("recursive blur", "recursive", 1e-4),
            ("bilateral grid", "bilateral", 1e-4),
        ]
        for width, height in [(2560, 1536), (2011, 1423)]
    ),
    *(
        Row(f"wave {'x'.join(map(str, shape))}, order {order}", "wave", partial(sounding, shape, order), 1e-3)
        for shape in [(512, 512, 512), (301, 403, 419)]
        for order in [2, 8]
    ),
    Row("GELU", "gelu", partial(layering, []), 1e-5),
    Row("softmax", "softmax", partial(layering, []), 1e-7),
    Row("layer norm", "layer_norm", partial(layering, ["weight", "bias"]), 1e-5),
    Row("cross-entropy", "cross_entropy", partial(layering, ["index"]), 1e-5),
    *(Row(f"matmul {n}", "matmul", partial(multiplying, n, n, False), 1e-3) for n in [512, 1024]),
    *(
        Row(f"matmul {rows}x4096{', transposed' * flipped}", "matmul", partial(multiplying, rows, 4096, flipped), 1e-3)
        for rows in [1, 16]
        for flipped in [False, True]
    ),
    *(
        Row(f"matmul {kind} {rows}x4096", f"matmul_{kind}", partial(inputs, rows))
        for kind, inputs in [("bf16", multiplying_bf16), ("bytes", multiplying_bytes)]
        for rows in [1, 16, 128, 1024]
    ),
    *(
        Row(f"encoder {sentences}x{tokens}", "encoder", partial(encoding, sentences, tokens), 1e-4)
        for sentences, tokens in [(1, 16), (1, 128), (16, 128)]
    ),
    Row("from Python: leaky 16 Mi", "python_leaky", lambda rng: {"x": floats(rng, (1 << 24,))}),
    Row("from Python: stencil 4096x4096", "python_diffuse", lambda rng: {"x": floats(rng, (4096, 4096))}, 1e-5),
    Row("from Python: 32 steps of heat", "python_heat", lambda rng: {"x": floats(rng, (4096, 4096))}, 1e-5),
]
