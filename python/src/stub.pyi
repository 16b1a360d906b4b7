from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Protocol

class _Array(Protocol):
    def __dlpack__(self) -> object: ...

_Border = Literal["clamp", "wrap", "mirror", "symmetric"] | float

def torch_op(
    name: str, forward: Callable[..., None], backward: Callable[..., Any]
) -> Callable[[Callable[..., Any]], Any]: ...
