"""Where in the user's program something happened: file, line and module."""

from __future__ import annotations

import functools
import gc
import os
import sys
from types import FrameType
from typing import NamedTuple

import torch

from .ranges import is_measurable

_TORCH_FOLDER = os.path.dirname(torch.__file__) + os.sep
_PLUMBING = (_TORCH_FOLDER, os.path.dirname(__file__) + os.sep, os.path.dirname(os.__file__) + os.sep, "<frozen")
_INSTALL_FOLDERS = frozenset({"site-packages", "dist-packages"})
_CHECKPOINT_FILE = os.path.join(_TORCH_FOLDER, "utils", "checkpoint.py")
# Every call of a module passes through this function, so the stack shows the module without any hook on it.
_MODULE_CALL = torch.nn.Module._call_impl.__code__
_WRAPPERS = (torch.nn.parallel.DistributedDataParallel, torch.nn.DataParallel)


class SourceLine(NamedTuple):
    file: str
    number: int


class Site(NamedTuple):
    """The innermost line of the user's code, the library line that it led to, and the innermost module."""

    user: SourceLine | None
    library: SourceLine | None
    module: torch.nn.Module | None


def current_site() -> Site:
    """Returns the site of the operation that is running."""
    user = library = module = None
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and (user is None or module is None):
        code = frame.f_code
        if code is _MODULE_CALL:
            if module is None:
                module = frame.f_locals["self"]
        elif user is None:
            owner = _owner(code.co_filename)
            if owner == "user":
                user = SourceLine(code.co_filename, frame.f_lineno)
            elif owner == "library" and library is None:
                library = SourceLine(code.co_filename, frame.f_lineno)
        frame = frame.f_back
    return Site(user, library, module)


def is_recomputing() -> bool:
    """Returns whether activation checkpointing is repeating a part of the forward pass."""
    if not torch.is_grad_enabled():
        return False
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_code.co_filename != _CHECKPOINT_FILE:
        frame = frame.f_back
    return frame is not None


@functools.lru_cache(maxsize=4096)
def _owner(file: str) -> str:
    """Returns whose code a file is: "user", "library", or "plumbing" for torch, Python and this tracer."""
    if _INSTALL_FOLDERS.isdisjoint(file.split(os.sep)):
        return "plumbing" if file.startswith(_PLUMBING) else "user"
    return "plumbing" if file.startswith((_TORCH_FOLDER, os.path.dirname(__file__))) else "library"


def module_path(module: torch.nn.Module) -> str:
    """Returns a module's dotted path in the outermost model that holds it, or its class if it is that model."""
    paths = [path for model in _models() for path, part in model.named_modules() if part is module]
    return max(paths, key=len, default="") or type(module).__name__


def tensor_path(address: int) -> str | None:
    """Returns the dotted path of the parameter or buffer that starts at a memory address, if there is one."""
    paths = [
        path
        for model in _models()
        for path, tensor in (*model.named_parameters(), *model.named_buffers())
        if is_measurable(tensor) and tensor.data_ptr() == address
    ]
    return max(paths, key=len, default=None)


def _models() -> list[torch.nn.Module]:
    """Returns all live modules. A module does not know its parents, and this search runs once, for the report."""
    return [
        candidate
        for candidate in gc.get_objects()
        if issubclass(type(candidate), torch.nn.Module)
        and not isinstance(candidate, _WRAPPERS)
        and "_modules" in vars(candidate)
    ]
