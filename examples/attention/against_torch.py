"""Compare the attention example with PyTorch on the padded batch.

cargo run --release --example attention -- model.safetensors --save run.safetensors
python examples/attention/against_torch.py model.safetensors run.safetensors
"""

import argparse
import sys

import torch
from safetensors.torch import load_file
from torch.nn import functional

HEADS = 12
TOLERANCE = 1e-4


def attention(
    weights: dict[str, torch.Tensor], padded: torch.Tensor, is_real: torch.Tensor
) -> torch.Tensor:
    def linear(name: str, x: torch.Tensor) -> torch.Tensor:
        prefix = f"encoder.layer.0.attention.{name}"
        return functional.linear(
            x, weights[f"{prefix}.weight"], weights[f"{prefix}.bias"]
        )

    query, key, value = (
        linear(f"self.{name}", padded).unflatten(2, (HEADS, -1)).transpose(1, 2)
        for name in ("query", "key", "value")
    )
    mask = is_real[:, None, None, :]
    context = functional.scaled_dot_product_attention(query, key, value, attn_mask=mask)
    return linear("output.dense", context.transpose(1, 2).flatten(2))


def main() -> int:
    parser = argparse.ArgumentParser(
        description="Compare the attention example with PyTorch."
    )
    parser.add_argument("model", help="all-MiniLM-L6-v2's model.safetensors")
    parser.add_argument("run", help="the file that the example saved")
    arguments = parser.parse_args()
    run = load_file(arguments.run)
    sentences = list(run["tokens"].split(run["lengths"].tolist()))
    padded = torch.nn.utils.rnn.pad_sequence(sentences, batch_first=True)
    is_real = torch.arange(padded.shape[1]) < run["lengths"][:, None]
    expected = attention(load_file(arguments.model), padded, is_real)[is_real]
    difference = (run["output"] - expected).abs().max().item()
    print(
        f"largest difference {difference:.1e}, among values up to {expected.abs().max():.1f}"
    )
    return 0 if difference <= TOLERANCE else 1


if __name__ == "__main__":
    sys.exit(main())
