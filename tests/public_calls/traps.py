"""Noticing the first call of a function or class, at no cost to the later ones.

A function's `__code__` is swapped for a stub with the same parameters, which reports the call and puts the real code
back. The function stays the same object, so every reference to it is watched, and so is each product of a factory.
"""

import functools
import inspect
import types

from dualmode.nn import Layer

_PLACEHOLDER = "the trap"


@functools.cache
def _stub(positional, only_positional, keywords, star, stars, free):
    """Code that does `return trap.spring(first argument)(all arguments)`."""
    rest = [f"**{stars}"] if stars else []
    declared = [*positional, *([f"*{star}"] if star or keywords else []), *keywords, *rest]
    if only_positional:
        declared.insert(only_positional, "/")
    passed = [*positional, *([f"*{star}"] if star else []), *(f"{name}={name}" for name in keywords), *rest]
    first = positional[0] if positional else f"*{star}[:1]" if star else ""
    # New code must have as many free variables as the function has cells.
    cells = f"nonlocal {', '.join(free)}; " if free else ""
    body = f"{cells}return {_PLACEHOLDER!r}.spring({first})({', '.join(passed)})"
    module = compile(f"def outer({', '.join(free)}):\n def stub({', '.join(declared)}): {body}", "", "exec")
    return _inner(_inner(module))


def _inner(code):
    return next(each for each in code.co_consts if isinstance(each, types.CodeType))


def _stub_like(code):
    names = iter(code.co_varnames)
    positional, keywords = (tuple(next(names) for _ in range(n)) for n in (code.co_argcount, code.co_kwonlyargcount))
    star, stars = (next(names) if code.co_flags & flag else "" for flag in (inspect.CO_VARARGS, inspect.CO_VARKEYWORDS))
    stub = _stub(positional, code.co_posonlyargcount, keywords, star, stars, code.co_freevars)
    return stub.replace(**{key: getattr(code, key) for key in ("co_name", "co_filename", "co_firstlineno")})


class _Trap:
    """Stays on a function until all that waits on it is seen: several classes may inherit one method."""

    def __init__(self, function, watcher):
        self._function, self._watcher = function, watcher
        self._real = types.FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
        self.waiting = {}  # name -> the class that the first argument must belong to
        stub = _stub_like(function.__code__)
        constants = tuple(self if each == _PLACEHOLDER else each for each in stub.co_consts)
        function.__code__ = stub.replace(co_consts=constants)

    def spring(self, first=None):
        if self._watcher.is_counting:
            classes = (first if inspect.isclass(first) else type(first)).__mro__
            for name, cls in list(self.waiting.items()):
                if cls in classes and self.waiting.pop(name, None):
                    self._watcher.report(name)
            if not self.waiting:
                self._function.__code__ = self._real.__code__
        return self._real


def entries(value):
    """The functions of which one must run for the value to count as called.

    That is a Layer's `forward`, or else a class's constructor, or else any of its methods. A class that only holds
    constants or static functions has none, and need not be called.
    """
    if inspect.isfunction(value):
        return [value]
    if not inspect.isclass(value):
        if not inspect.isfunction(call := type(value).__call__):
            raise TypeError(f"Calls of {value!r} cannot be watched, since it is not written in Python.")
        return [call]
    forward = inspect.getattr_static(value, "forward", None)  # a static one is not told which layer it serves
    if issubclass(value, Layer) and inspect.isfunction(forward) and forward is not Layer.forward:
        return [forward]
    if constructors := list(filter(inspect.isfunction, (value.__init__, value.__new__))):
        return constructors
    members = [member for owner in value.__mro__ for member in vars(owner).values()]
    members = [member.__func__ if isinstance(member, classmethod) else member for member in members]
    return list(filter(inspect.isfunction, members))


class Watcher:
    """Calls `report(name)` when one of `{name: callable}` is first called while `is_counting` is set."""

    def __init__(self, callables, report):
        self.report, self.is_counting = report, True
        traps = {}
        for name, value in callables.items():
            for function in entries(value):
                if function not in traps:
                    traps[function] = _Trap(function, self)
                traps[function].waiting[name] = value if inspect.isclass(value) else object
