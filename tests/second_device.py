"""A second device for machines without a GPU. Its tensors say ``meta``, compute on the CPU, and mix with no others."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE = torch.device("meta")


class Elsewhere(torch.Tensor):
    def __new__(cls, values):
        tensor = torch.Tensor._make_wrapper_subclass(
            cls, values.shape, values.stride(), values.storage_offset(), dtype=values.dtype, device=DEVICE
        )
        tensor.held = values
        return tensor

    def tolist(self):
        return self.cpu().tolist()

    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        raise AssertionError(f"{operation} ran outside SecondDevice")


class SecondDevice(TorchDispatchMode):
    """Counts in ``operations`` the work that was done on the device."""

    operations = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        there = [isinstance(tensor, Elsewhere) for tensor in tensors if tensor.dim() or isinstance(tensor, Elsewhere)]
        assert len(set(there)) < 2, f"{operation} mixes devices"
        goes_there = kwargs["device"] == DEVICE if kwargs.get("device") else any(there)
        if kwargs.get("device") == DEVICE:
            kwargs["device"] = torch.device("cpu")
        plain_args, plain_kwargs = tree_map_only(Elsewhere, lambda tensor: tensor.held, (args, kwargs))
        result = operation(*plain_args, **plain_kwargs)
        self.operations += any(there)
        if operation._schema.is_mutable and isinstance(result, torch.Tensor):
            return kwargs.get("out", args[0])
        return tree_map_only(torch.Tensor, Elsewhere, result) if goes_there else result
