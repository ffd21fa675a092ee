"""The error that a user can put right."""

import re


class InputError(ValueError):
    """Bad input or settings. The message names the cause, and the command line shows it without a traceback."""


def out_of_memory(error: BaseException) -> str | None:
    """One line for an error that comes of a lack of memory, and ``None`` for any other."""
    if isinstance(error, MemoryError):
        return "out of memory"
    if not isinstance(error, InputError) and re.search(r"(CUDA|HIP|MPS backend)( error:)? out of memory", str(error)):
        return "the GPU is out of memory: lower the batch size or the detector's size, or use the CPU"
    return None
