"""Fits the polynomials of `tilewright::math`, and prints runtime/src/math/tables.rs. Needs mpmath.

Each is a weighted least-squares fit at Chebyshev points, reweighted towards the least maximum error,
of the lowest degree whose error is below a third of the type's last place.
"""

import struct
from collections.abc import Callable
from typing import Any

import mpmath as mp

mp.mp.prec = 300
Function = Callable[[Any], Any]
POINTS = 90


def fit(function: Function, weight: Function, low: Any, high: Any, bits: int) -> list[Any]:
    """The coefficients, lowest first. The error that counts is `weight` times the difference."""
    angles = (mp.pi * (at + 0.5) / POINTS for at in range(POINTS))
    points = [low + (high - low) * (1 + mp.cos(angle)) / 2 for angle in angles]
    values, weights = [function(x) for x in points], [weight(x) for x in points]
    for terms in range(2, 30):
        rows = [[w * x**power for power in range(terms)] for x, w in zip(points, weights)]
        shares = [mp.mpf(1)] * POINTS
        for _ in range(8):
            scales = [mp.sqrt(share) for share in shares]
            matrix = mp.matrix([[s * term for term in row] for s, row in zip(scales, rows)])
            wanted = mp.matrix([s * w * y for s, w, y in zip(scales, weights, values)])
            found = list(mp.lu_solve(matrix.T * matrix, matrix.T * wanted))
            errors = [abs(mp.fdot(r, found) - w * y) for r, w, y in zip(rows, weights, values)]
            if max(errors) < mp.mpf(2) ** -bits / 3:
                return found
            if max(errors) > mp.mpf(2) ** (4 - bits):
                break
            shares = [share * error / max(errors) + 1e-20 for share, error in zip(shares, errors)]
    raise ValueError("no polynomial fits")


def in_parts(value: Any, count: int, bits: int) -> list[Any]:
    """All but the last have so few bits that their products with small integers are exact."""
    parts = []
    for _ in range(count - 1):
        unit = mp.mpf(2) ** (mp.floor(mp.log(value, 2)) + 1 - bits)
        parts.append(mp.floor(value / unit) * unit)
        value -= parts[-1]
    return [*parts, value]


def tables(bits: int) -> dict[str, tuple[str, list[Any]]]:
    is_single, root = bits == 24, mp.sqrt
    half, ratio = mp.log(2) / 2 * 1.001, (root(2) - 1) / (root(2) + 1) * 1.001
    return {
        "LN_2": ("ln 2, in parts.", in_parts(mp.log(2), 2, bits - 11)),
        "HALF_PI": ("pi / 2, in parts.", in_parts(mp.pi / 2, *((5, 11) if is_single else (4, 33)))),
        "EXP": (
            "(e^r - 1 - r) / r^2 in r, up to ln 2 / 2 either way.",
            fit(lambda r: (mp.expm1(r) - r) / r**2, abs, -half, half, bits),
        ),
        "LN": (
            "(2 atanh(s) - 2 s) / s^3 in s^2, up to s = 0.172.",
            fit(lambda z: (2 * mp.atanh(root(z)) / root(z) - 2) / z, lambda z: z / 2, 0, ratio**2, bits),
        ),
        "SIN": (
            "(sin(r) - r) / r^3 in r^2, a little past r = pi / 4.",
            fit(lambda z: (mp.sinc(root(z)) - 1) / z, lambda z: z, 0, 0.63, bits),
        ),
        "COS": (
            "(cos(r) - 1) / r^2 in r^2, as far.",
            fit(lambda z: (mp.cos(root(z)) - 1) / z, lambda z: z, 0, 0.63, bits),
        ),
        "ERF": (
            "erf(x) / x - 1 in x^2, up to x = 1.",
            fit(lambda z: mp.erf(root(z)) / root(z) - 1, lambda _: 1, 0, 1, bits - 1),
        ),
        "ERFC": (
            "The eighth root of 1 - erf(x), in x - 1, from x = 1 until erf(x) rounds to one.",
            fit(
                lambda d: mp.root(mp.erfc(d + 1), 8),
                lambda d: 8 * mp.root(mp.erfc(d + 1), 8) ** 7,
                0,
                3 if is_single else 5,
                bits - 1,
            ),
        ),
    }


def literal(value: Any, bits: int) -> str:
    """The shortest that reads back as the nearest value of the type."""
    form = "f" if bits == 24 else "d"
    texts = (f"{float(value):.{digits}e}" for digits in range(17))
    return next(t for t in texts if struct.pack(form, float(t)) == struct.pack(form, float(value)))


if __name__ == "__main__":
    print("//! Coefficients, lowest first, as `scripts/fit_math.py` prints them.")
    print('#![allow(clippy::approx_constant, clippy::excessive_precision)]')
    for module, float_type, precision in [("single", "f32", 24), ("double", "f64", 53)]:
        print(f"\n#[rustfmt::skip]\npub mod {module} {{")
        for name, (meaning, numbers) in tables(precision).items():
            texts = [literal(number, precision) for number in numbers]
            lines = (", ".join(texts[at : at + 3]) for at in range(0, len(texts), 3))
            print(f"    /// {meaning}\n    pub const {name}: [{float_type}; {len(texts)}] = [")
            print("".join(f"        {line},\n" for line in lines) + "    ];")
        print("}")
