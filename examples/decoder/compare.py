"""Compares the decoder with PyTorch: its greedy tokens, its prefill, and the memory's rate.

It needs torch and transformers. `python examples/decoder/compare.py [MODEL_FOLDER]`
"""

import json
import os
import statistics
import subprocess
import sys
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import snapshot_download
from transformers import AutoModelForCausalLM

FILES = ["config.json", "model.safetensors", "tokenizer.json"]
QUESTIONS = ["Why is the sky blue?", "Write a haiku about rain.", "List the planets. " * 60]


def ours(folder: str, *arguments: str) -> dict[str, Any]:
    command = ["cargo", "run", "--quiet", "--release", "-p", "decoder", "--", folder, "--json", *arguments]
    return json.loads(subprocess.check_output(command, cwd=Path(__file__).parent))


def seconds(run: Callable[[], object], number: int = 1) -> float:
    return statistics.median(timeit.repeat(run, number=number, repeat=7)) / number


def compare_tokens(folder: str) -> None:
    """PyTorch, in f32, is shown our text and asked what it would have put at each step."""
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, use_kernels=False)
    for question in QUESTIONS:
        answer = ours(folder, question)
        logits = model(torch.tensor([answer["prompt"] + answer["tokens"]])).logits[0, len(answer["prompt"]) - 1 : -1]
        gaps = logits.max(1).values - logits[range(len(logits)), answer["tokens"]]
        differences = {step: round(float(gap), 3) for step, gap in enumerate(gaps) if gap > 0}
        print(f"a prompt of {len(answer['prompt'])}: steps that differ, with the gap in logits: {differences}")


def compare_speed(folder: str) -> None:
    prefill = float("inf")
    for dtype in [torch.float32, torch.bfloat16]:
        model = AutoModelForCausalLM.from_pretrained(folder, dtype=dtype, use_kernels=False)
        prefill = min(prefill, seconds(lambda: model(torch.arange(128)[None], logits_to_keep=1)))  # noqa: B023
    file = Path(folder, "model.safetensors")
    mapped = torch.from_file(str(file), size=file.stat().st_size // 8, dtype=torch.int64)
    read = seconds(mapped.sum, 48)
    runs = [ours(folder, "--raw", " the" * 128) for _ in range(7)]
    times = {name: statistics.median(run[name] for run in runs) for name in ["prefill", "decode"]}
    print(f"prefill of {len(runs[0]['prompt'])}: {1e3 * times['prefill']:.1f} ms, {prefill / times['prefill']:.2f}x PyTorch")
    print(f"decode: {1e3 * times['decode']:.2f} ms a token, {read / times['decode']:.2f}x a plain read of the mapped file")
    print(f"building and compiling both engines: {1e3 * statistics.median(run['compile'] for run in runs):.1f} ms")
    print(f"decode with --int8: {1e3 * ours(folder, '--int8', QUESTIONS[0])['decode']:.2f} ms a token")


if __name__ == "__main__":
    given = sys.argv[1:] or [snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=FILES)]
    with torch.inference_mode():
        compare_tokens(os.path.abspath(given[0]))
        compare_speed(os.path.abspath(given[0]))
