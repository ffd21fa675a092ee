"""What to compute on, and at what precision."""

import logging
from functools import cache

import torch

from relgraph.errors import InputError, out_of_memory

log = logging.getLogger(__name__)


def choose_device(wanted: str | torch.device | None = None, float64: bool = True) -> torch.device:
    """The device that was asked for. By default CUDA when there is a GPU, else the CPU.

    The CPU stands in, with a notice, for a GPU that this build of torch has no kernels for. Unless the caller can do
    without ``float64``, it also stands in for one that lacks that type, as Apple's do.
    """
    try:
        device = torch.empty(0, device=wanted or ("cuda" if torch.cuda.is_available() else "cpu")).device
    except (RuntimeError, AssertionError) as error:  # the second is from a build of torch without CUDA
        raise InputError(f"the device {wanted or 'cuda'} cannot be used: {str(error).splitlines()[0]}") from error
    return device if _computes(device, torch.float64 if float64 else torch.float32) else torch.device("cpu")


@cache
def _computes(device: torch.device, dtype: torch.dtype) -> bool:
    try:
        torch.ones(1, dtype=dtype, device=device).exp()
    except (RuntimeError, TypeError) as error:
        if out_of_memory(error):
            raise
        log.warning("using the CPU, since %s cannot do this work: %s", device, str(error).splitlines()[0])
        return False
    return True


def full_precision(device: torch.device) -> torch.autocast:
    """A context without autocast, for boxes and losses."""
    return torch.autocast(device.type, enabled=False)


def reduced_precision(device: torch.device, enabled: bool = True) -> torch.autocast:
    """A context that computes in bfloat16 where the hardware has it natively, and in float32 elsewhere."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=enabled and native)
