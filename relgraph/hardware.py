"""What to compute on, and at what precision."""

import torch

from relgraph.errors import InputError


def choose_device(wanted: str | torch.device | None = None) -> torch.device:
    """The device that was asked for. By default CUDA when there is a GPU, else the CPU."""
    if wanted is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=wanted).device
    except (RuntimeError, AssertionError) as error:  # the second is from a build of torch without CUDA
        raise InputError(f"the device {wanted} cannot be used: {str(error).splitlines()[0]}") from error


def reduced_precision(device: torch.device, enabled: bool = True) -> torch.autocast:
    """A context that computes in bfloat16 where the hardware has it natively, and in float32 elsewhere."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=enabled and native)
