"""Times a call on 1,000 elements beside `numpy.add`. `scripts/python` installs the module."""

import timeit

import kernels
import numpy as np
import torch

x, out = np.ones(1000, np.float32), np.ones(1000, np.float32)
tensors = torch.from_numpy(x), torch.from_numpy(out)
calls = {
    "numpy.add": lambda: np.add(x, x, out=out),
    "a vertex on NumPy's arrays": lambda: kernels.leaky(0.1, x, out),
    "a vertex on PyTorch's tensors": lambda: kernels.leaky(0.1, *tensors),
}
for name, call in calls.items():
    print(f"{name}: {min(timeit.repeat(call, number=10_000, repeat=9)) * 100:.2f} µs")
