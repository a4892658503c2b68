"""Finds what TorchScript would drop from a module, and no example is sure to show."""

import inspect
from collections.abc import Collection, Iterator
from types import CodeType, FunctionType, ModuleType

from torch import nn
from torch.nn.modules import module as torch_module

from parasol.errors import InputError

GRADIENT_HOOKS = ("_backward_hooks", "_backward_pre_hooks", "_post_accumulate_grad_hooks")
GLOBAL_HOOKS = ("_global_backward_hooks", "_global_backward_pre_hooks")
HOOK_ADVICE = "remove it, and use clip-value, clip-norm or a mask inside forward() instead"


def check_gradient_hooks(module: nn.Module) -> None:
    """A hook may do nothing on one example, as when it clips, so any is refused."""
    for name, part in (*module.named_modules(), *module.named_parameters()):
        if any(getattr(part, hooks, None) for hooks in GRADIENT_HOOKS):
            raise InputError(
                f"TorchScript would drop the gradient hook on {name or 'the module'}: {HOOK_ADVICE}"
            )
    if any(getattr(torch_module, hooks, None) for hooks in GLOBAL_HOOKS):
        raise InputError(f"TorchScript would drop the gradient hook on all modules: {HOOK_ADVICE}")


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _is_users(function: object) -> bool:
    package = str(getattr(function, "__module__", "")).partition(".")[0]
    return isinstance(function, FunctionType) and package != "torch"


def _reachable(module: nn.Module, method: str) -> Iterator[FunctionType]:
    """The user's functions that a method names, directly or through others. A name may stand for
    a method of any part."""
    owners: list[object] = [*{type(part) for part in module.modules()}, *module.modules()]
    waiting = [getattr(owner, method, None) for owner in owners if isinstance(owner, type)]
    seen = set()
    while waiting:
        function = waiting.pop()
        if not isinstance(function, FunctionType) or not _is_users(function) or function in seen:
            continue
        seen.add(function)
        yield function
        inner = inspect.unwrap(function)
        names = set(_names_in(inner.__code__))
        scope = inner.__globals__ | inspect.getclosurevars(inner).nonlocals
        named = [scope[name] for name in {*names, *inner.__code__.co_freevars} if name in scope]
        holders = [*owners, *(value for value in named if isinstance(value, ModuleType | type))]
        found = [inspect.getattr_static(h, name, None) for h in holders for name in names]
        # A property or a static method holds its function.
        waiting += named + [getattr(f, "fget", getattr(f, "__func__", f)) for f in found]


def _decorated(module: nn.Module, method: str) -> Iterator[FunctionType]:
    return (f for f in _reachable(module, method) if hasattr(f, "__wrapped__"))


def _doubts(module: nn.Module) -> Iterator[str]:
    for function in _decorated(module, "forward"):
        yield f"the decorator of {function.__qualname__}, such as @torch.no_grad()"
    for function in _reachable(module, "forward"):
        if "is_scripting" in _names_in(function.__code__):
            yield f"the branch of {function.__qualname__} that only Python takes"
    if module._forward_hooks or module._forward_pre_hooks:
        yield "the module's forward hook"
    for part in module.modules():
        for method in ("__call__", "train"):
            if _is_users(getattr(type(part), method)):
                yield f"the method {type(part).__name__}.{method}"


def check_without_example(module: nn.Module) -> None:
    for doubt in _doubts(module):
        raise InputError(
            f"TorchScript drops {doubt}, which may change outputs or gradients: give "
            "example=BATCH to have them compared"
        )


def check_untried_decorators(module: nn.Module, tried: Collection[CodeType]) -> None:
    """No example runs the method loss, or a branch that only later steps take."""
    for function in (*_decorated(module, "forward"), *_decorated(module, "loss")):
        if inspect.unwrap(function).__code__ not in tried:
            raise InputError(
                f"TorchScript drops the decorator of {function.__qualname__}, such as "
                "@torch.no_grad(), and no example shows its effect on the gradients: remove it, "
                "and use detach() or a 'with torch.no_grad():' block"
            )
