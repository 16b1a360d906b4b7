"""The helper that every module gets. It imports PyTorch only when it is used."""

import functools
import inspect
from collections.abc import Callable
from typing import Any


def torch_op(
    name: str, forward: Callable[..., None], backward: Callable[..., Any]
) -> Callable[[Callable[..., Any]], Any]:
    """Makes a PyTorch custom op of an annotated function that allocates the op's result.

    `forward` and `backward` are given whichever of these they have parameters for: the op's
    arguments, and its result `out`. Kernels get PyTorch's `threads`. `backward` also has `grad`, the result's
    gradient. It writes that of an argument `x` to a parameter `grad_x`, or else it returns a
    dictionary of gradients by name, which can then be differentiated again. In that form it may
    take `x_shape`, which does not keep `x` alive.
    """
    import torch
    from torch._library.autograd import make_autograd_impl
    from torch.autograd.forward_ad import unpack_dual

    forward_takes, backward_takes = (inspect.signature(it).parameters for it in (forward, backward))

    def plain(value: Any) -> Any:
        return value.detach().resolve_neg() if isinstance(value, torch.Tensor) else value

    def call(kernel: Callable[..., None], takes: Any, given: dict[str, Any]) -> None:
        if "threads" in takes and takes["threads"].default is None:
            given = {"threads": torch.get_num_threads()} | given
        kernel(**{key: plain(value) for key, value in given.items() if key in takes})

    def decorate(allocate: Callable[..., Any]) -> Any:
        signature = inspect.signature(allocate)
        names = list(signature.parameters)
        if "out" in names:
            raise TypeError(f"{name} has an argument `out`, which is the name of its result")

        @functools.wraps(allocate)
        def run(*arguments: Any) -> Any:
            given = signature.bind(*arguments)
            given.apply_defaults()
            out = allocate(*arguments)
            call(forward, forward_takes, given.arguments | {"out": out})
            return out

        schema = torch.library.infer_schema(allocate, mutates_args=())
        op = torch.library.custom_op(name, run, mutates_args=(), device_types="cpu", schema=schema)
        op.register_fake(allocate)
        written = [it for it in names if f"grad_{it}" in backward_takes]
        if written and "grad" in names:
            raise TypeError(f"{name} has an argument `grad`, which is the name of its result's gradient")
        differentiate = as_op(signature, written) if written else backward

        def keep(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
            given = dict(zip(names, inputs)) | {"out": output}
            given |= {f"{key}_shape": it.shape for key, it in given.items() if isinstance(it, torch.Tensor)}
            given = {key: it for key, it in given.items() if key in backward_takes or key in written}
            given.pop("grad", None)
            ctx.tensors = [key for key, it in given.items() if isinstance(it, torch.Tensor)]
            ctx.save_for_backward(*(given.pop(key) for key in ctx.tensors))
            ctx.values = given

        def gradients(ctx: Any, grad: Any) -> tuple[Any, ...]:
            found = differentiate(grad=grad, **ctx.values, **dict(zip(ctx.tensors, ctx.saved_tensors)))
            return tuple(found.get(it) for it in names[: len(ctx.needs_input_grad)])

        op.register_autograd(gradients, setup_context=keep)
        usual = make_autograd_impl(op._opoverload, op)

        def refuse_tangents(keys: Any, *arguments: Any) -> Any:
            """PyTorch would take the op's forward derivative for zero."""
            tensors = [it for it in arguments if isinstance(it, torch.Tensor)]
            if any(unpack_dual(it).tangent is not None for it in tensors):
                raise NotImplementedError(f"{name} has no forward-mode derivative")
            return usual(keys, *arguments)

        op._lib.impl(name.split("::")[1], refuse_tangents, "AutogradCPU", with_keyset=True)
        return op

    def as_op(signature: inspect.Signature, written: list[str]) -> Callable[..., dict[str, Any]]:
        """`backward` as an op of its own, which `torch.compile` can trace."""
        kinds = {key: it.annotation for key, it in signature.parameters.items()}
        kinds |= {"out": torch.Tensor, "grad": torch.Tensor}
        taken = [key for key in kinds if key in backward_takes or key in written]

        def allocate(*arguments: Any) -> Any:
            given = dict(zip(taken, arguments))
            return [given[it].new_zeros(given[it].shape) for it in written]

        def run(*arguments: Any) -> Any:
            results = allocate(*arguments)
            outputs = {f"grad_{key}": it for key, it in zip(written, results)}
            call(backward, backward_takes, dict(zip(taken, arguments)) | outputs)
            return results

        positional = inspect.Parameter.POSITIONAL_OR_KEYWORD
        parameters = [inspect.Parameter(key, positional, annotation=kinds[key]) for key in taken]
        setattr(run, "__signature__", inspect.Signature(parameters, return_annotation=list[torch.Tensor]))  # noqa: B010
        op = torch.library.custom_op(f"{name}_backward", run, mutates_args=(), device_types="cpu")
        op.register_fake(allocate)
        return lambda **given: dict(zip(written, op(*(given[key] for key in taken))))

    return decorate
