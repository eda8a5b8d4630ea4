"""From a model's plain functions to one compiled function that advances a block of particles.

The engine calls it through its address, so the engine compiles once for all models, and a new
model compiles only its own few lines. Numba caches by file, so the function is written to a file
that is named after everything the model's functions contain or refer to.

A block has `BLOCK` columns, one for each particle. Its rows are the states, the parameters, the
noise, and last the answer: a log density or a simulated observation.
"""

from __future__ import annotations

import hashlib
import importlib.util
import marshal
import sys
import threading
from dataclasses import dataclass
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

import numba
import numpy as np
from llvmlite import ir
from numba.core.errors import NumbaError
from numba.extending import intrinsic, is_jitted

from firearmstats.core.errors import InputError
from firearmstats.core.kernels import OPTIONS, inlined
from firearmstats.core.writing import cache_folder, replace_files
from firearmstats.statespace import functions
from firearmstats.statespace.noise import BLOCK

if TYPE_CHECKING:
    from firearmstats.statespace.model import Model

START, SKIP, WEIGH, SIMULATE = range(4)
"""What a call does: set the first states; step past a missing observation; step and weigh; step and draw."""

_SIGNATURE = "void(int64, int64, CPointer(float64), CPointer(float64))"
_lock = threading.Lock()
_known: dict[tuple[object, ...], Compiled] = {}


@dataclass(frozen=True)
class Compiled:
    function: Any
    draws_states: bool
    """Whether `initial`, `step` or `update` draws random numbers of its own."""

    @property
    def address(self) -> int:
        return int(self.function.address)


def _call(context: Any, address: Any, mode: Any, size: Any, block: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointers = [context.make_array(signature.args[at])(context, builder, values[at]).data for at in (3, 4)]
        arguments = [values[1], values[2], *pointers]
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(builder.inttoptr(values[0], kind.as_pointer()), arguments)

    return numba.void(numba.int64, numba.int64, numba.int64, block, row), emit


advance: Any = intrinsic(_call)
"""advance(address, mode, particles, block, row of the data), from inside a kernel."""


def _names(code: CodeType) -> list[str]:
    return [
        *code.co_names,
        *(name for inner in code.co_consts if isinstance(inner, CodeType) for name in _names(inner)),
    ]


def _adopt(value: Any, names: list[str], contents: list[bytes], within: tuple[Any, ...] = ()) -> Any:
    """A value as compiled code should see it. What it holds is added to `contents`, which keys the cache."""
    if any(value is outer for outer in within):
        return value
    if callable(value) and value in functions.REPLACEMENTS:
        contents.append(value.__name__.encode())
        return functions.REPLACEMENTS[value]
    if isinstance(value, ModuleType):
        if value.__name__ in ("random", "numpy.random"):
            contents.append(b"random")
            return value
        stand_in = ModuleType(value.__name__)
        for name in names:
            if name in vars(value) or (value is np and name == "random"):
                setattr(stand_in, name, _adopt(getattr(value, name), names, contents, (*within, value)))
        return stand_in
    value = value.py_func if is_jitted(value) else value
    home = str(getattr(value, "__module__", None) or type(getattr(value, "__self__", None)).__module__)
    if home.startswith(("numpy.random", "random")):
        contents += [b"random", value.__name__.encode()]
    elif isinstance(value, FunctionType) and not home.startswith("numpy"):
        code, names, within = value.__code__, _names(value.__code__), (*within, value)
        contents += [
            marshal.dumps(code.replace(co_filename="", co_firstlineno=1), 2),
            repr(value.__defaults__).encode(),
        ]
        seen = {n: _adopt(value.__globals__[n], names, contents, within) for n in names if n in value.__globals__}
        cells = tuple(CellType(_adopt(cell.cell_contents, names, contents, within)) for cell in value.__closure__ or ())
        return inlined(FunctionType(code, seen | {"__name__": __name__}, None, value.__defaults__, cells))
    elif isinstance(value, np.ndarray):
        contents.append(repr((value.dtype, value.shape)).encode() + value.tobytes())
    else:
        contents.append(str(getattr(value, "__qualname__", None) or repr(value)).encode())
    return value


def _source(model: Model) -> str:
    rows = [*model.states, *model.parameters, *model.noise]
    place = {name: f"_block[{row * BLOCK} + _lane]" for row, name in enumerate([*rows, "_answer"])}
    call = {role: f"_{role}({', '.join(taken)})" for role, taken in model.arguments.items()}
    assign = f"{', '.join(model.states)} = " if model.states else ""
    step, update = assign + call["step"], [assign + call["update"]] if model.update else []
    bodies = {
        START: [assign + call["initial"]],
        SKIP: [step],
        WEIGH: [step, f"{place['_answer']} = {call['log_density']}", *update],
        SIMULATE: [step, f"{place['_answer']} = y = 1.0 * {call['observe']}", *update],
    }
    lines = ["def advance(_mode, _size, _block, _row):"]
    lines += [f"    {name} = _row[{column}]" for column, name in enumerate(["y", *model.covariates])]
    for mode, body in bodies.items():
        loop = [*(f"{name} = {place[name]}" for name in rows), *body, *(f"{place[s]} = {s}" for s in model.states)]
        lines += [f"    if _mode == {mode}:", "        for _lane in _range(_size):"]
        lines += [*(" " * 12 + line for line in loop), "        return"]
    return "\n".join(lines) + "\n"


def _compile(model: Model) -> Compiled:
    contents: dict[str, list[bytes]] = {role: [] for role in model.functions}
    adopted = {f"_{role}": _adopt(function, [], contents[role]) for role, function in model.functions.items()}
    source = _source(model).encode()
    everything = repr((source, contents, OPTIONS, Path(functions.__file__).read_bytes()))
    name = f"model_{hashlib.sha256(everything.encode()).hexdigest()[:24]}"
    path = cache_folder() / f"{name}.py"
    if not path.exists():
        replace_files(path.parent, {path.name: source})
    specification = importlib.util.spec_from_file_location(name, path)
    assert specification and specification.loader
    module = sys.modules[name] = importlib.util.module_from_spec(specification)
    vars(module).update(adopted, _range=range)
    specification.loader.exec_module(module)
    try:
        function = numba.cfunc(_SIGNATURE, cache=True, **OPTIONS)(module.advance)
    except (NumbaError, ValueError) as error:
        raise InputError(
            f"{model.name} cannot be compiled. Its functions may use only numbers, math, numpy and other plain "
            f"functions, and must return one value for each state. Numba says:\n{error}"
        ) from error
    return Compiled(function, any(b"random" in contents.get(role, ()) for role in ("initial", "step", "update")))


def compile_model(model: Model) -> Compiled:
    """Models that differ only in their ranges share one compiled function."""
    key = (*model.functions.values(), *map(tuple, (model.states, model.parameters, model.noise, model.covariates)))
    with _lock:
        if key not in _known:
            _known[key] = _compile(model)
        return _known[key]
