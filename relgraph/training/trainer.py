"""Lightning's ``Trainer``, set up for the devices at hand and for the way that this process was launched."""

import os
import sys
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger
from lightning.pytorch.plugins import TorchCheckpointIO
from lightning.pytorch.plugins.environments import LightningEnvironment, SLURMEnvironment

from relgraph.errors import InputError
from relgraph.files import replacing
from relgraph.hardware import choose_device


class StateFiles(TorchCheckpointIO):
    """Lightning's checkpoints, renamed into place from their own folder, and read without running code."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        with replacing(path) as scratch:
            torch.save(checkpoint, scratch)

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        saved = torch.load(path, "cpu", weights_only=True)
        if "optimizer_states" in saved:  # a training state, which in format 1 has none of Lightning's own entries
            saved = {"pytorch-lightning_version": lightning.__version__, "lr_schedulers": []} | saved
        # A resumed job is a new pass over the batches that are left.
        return {name: value for name, value in saved.items() if name not in ("loops", "callbacks")}


def build_trainer(state: Path, settings: Mapping[str, Any], float64: bool) -> lightning.Trainer:
    """A trainer that saves to ``state`` and logs beside it. ``float64`` is whether its device must have that type."""
    options = {"accelerator": "auto", "devices": 1, "num_nodes": 1, "strategy": "auto", **settings}
    interval = options.pop("save_seconds", 60)
    options["enable_progress_bar"] = options.get("enable_progress_bar", True) and sys.stdout.isatty()
    _choose_accelerator(options, float64)
    options["plugins"] = [StateFiles(), *_join_or_spawn(options), *options.get("plugins", ())]
    try:
        saver = ModelCheckpoint(
            state.parent, state.stem, train_time_interval=timedelta(seconds=interval), enable_version_counter=False
        )
        defaults: dict[str, Any] = {
            "max_epochs": 1,
            "callbacks": [saver],
            "logger": CSVLogger(state.parent, name="log"),
            "default_root_dir": state.parent / "log",  # under Slurm, Lightning resumes any hpc_ckpt_* that lies here
            "enable_model_summary": False,
        }
        return lightning.Trainer(**defaults | options)
    except Exception as error:  # Lightning refuses its arguments with errors of many types
        raise InputError(f"trainer: {str(error).strip().splitlines()[0]}") from error


def _choose_accelerator(options: dict[str, Any], float64: bool) -> None:
    """Take the CPU in the place of a GPU that Lightning would find but could not train on."""
    found = "mps" if torch.backends.mps.is_available() else "cuda" if torch.cuda.is_available() else None
    if found is not None and options["accelerator"] in ("auto", "gpu", found):
        rank = int(os.environ.get("LOCAL_RANK", os.environ.get("SLURM_LOCALID", 0)))
        if choose_device(f"{found}:{rank % max(torch.cuda.device_count(), 1)}", float64).type == "cpu":
            options |= {"accelerator": "cpu", "devices": 1}


def _join_or_spawn(options: dict[str, Any]) -> list[Any]:
    """Let DDP join the processes that a launcher started, or else spawn its own. Returns the plugins for that.

    Lightning would run the whole command again in each, which in a sweep means every job.
    """
    environment, plugins = os.environ, list[Any]()
    if (processes := int(environment.get("WORLD_SIZE", 1))) > 1:  # torchrun
        on_node = int(environment.get("LOCAL_WORLD_SIZE", processes // options["num_nodes"]))
    elif (processes := _srun_tasks()) > 1:
        on_node = processes // int(environment.get("SLURM_STEP_NUM_NODES", 1))
        environment["SLURM_NTASKS_PER_NODE"] = str(on_node)  # Lightning refuses a plain -n
        plugins.append(SLURMEnvironment(auto_requeue=False))
    else:
        plugins.append(LightningEnvironment())
    if processes > 1 and options["devices"] == 1:
        options |= {"devices": on_node, "num_nodes": processes // on_node}
    if options["strategy"] in ("auto", "ddp"):
        ddp = "ddp" if processes > 1 else "ddp_spawn" if options["devices"] != 1 else None
        options["strategy"] = f"{ddp}_find_unused_parameters_true" if ddp else "auto"
    return plugins


def _srun_tasks() -> int:
    """How many copies of this process run. ``SLURM_NTASKS`` counts those reserved, and a shell's step runs one."""
    return 1 if "SLURM_PTY_PORT" in os.environ else int(os.environ.get("SLURM_STEP_NUM_TASKS", 1))
