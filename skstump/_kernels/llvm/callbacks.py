"""Compiling a user's extract function, so that kernels can call it by its address."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core.errors import NumbaError

from skstump._kernels.llvm.compiler import jit_enabled
from skstump._kernels.llvm.machine import extract_signature


class CompiledExtract(NamedTuple):
    """One compilation of extract(data, rows, feature, out)."""

    call: Callable[..., None]  # from Python
    address: int  # for `call_extract`
    code: Any  # keeps that address valid


@functools.cache
@jit_enabled()
def compile_extract(extract: Any, data_type: Any, feature_dtype: np.dtype) -> CompiledExtract:
    """Compile a jitted function, with bounds checks unless it declines them, or raise TypeError."""
    checks = extract.targetoptions.get("boundscheck")
    if checks is None or not extract._can_compile:  # a signature closes it to other types
        options = {**extract.targetoptions, "boundscheck": checks is None or checks, "nogil": True}
        compiler = extract._compiler.pipeline_class
        extract = numba.jit(locals=extract.locals, pipeline_class=compiler, **options)(
            extract.py_func
        )
    arguments = extract_signature(data_type, numba.from_dtype(feature_dtype)).args
    try:
        extract.compile(arguments)
    except NumbaError as error:
        raise TypeError(str(error)) from error
    code = extract.overloads[arguments]
    if code.signature.return_type != numba.none:
        raise TypeError(f"It returns {code.signature.return_type}.")
    address = code.library.get_pointer_to_function(code.fndesc.llvm_func_name)
    return CompiledExtract(code.entry_point, address, code)
