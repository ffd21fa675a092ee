"""The one training loop, on Lightning: seeded batches, a warm-up and decay, logs, resuming and DDP."""

import logging
import os
import pickle
import signal
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

import lightning
import numpy as np
import torch
from lightning.pytorch.loggers import CSVLogger
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities.exceptions import SIGTERMException
from torch import Tensor, nn
from torch.utils.data import DataLoader, IterableDataset
from tqdm import tqdm

from relgraph.errors import InputError
from relgraph.files import replacing

log = logging.getLogger(__name__)

RESUME_FILE = "resume.ckpt"


class Objective(nn.Module):
    """What a training job has to say: how to draw a batch, what it costs, and what follows the gradient."""

    def batch(self, rng: np.random.Generator) -> Any:
        """Draw one training batch."""
        raise NotImplementedError

    def forward(self, batch: Any) -> dict[str, Tensor]:
        """The terms of the loss, by name."""
        raise NotImplementedError

    def optimizers(self) -> list[torch.optim.Optimizer]:
        """The optimizers, at their peak learning rates."""
        raise NotImplementedError


class WorkerDone(SystemExit):
    """Ends each process but the first of those that Slurm or torchrun started, so that only one writes results."""


def is_first_process() -> bool:
    """False in all but one of the processes that Slurm or torchrun started for a job."""
    return int(os.environ.get("RANK", os.environ.get("SLURM_PROCID", 0))) == 0


def warm_up_and_decay(progress: float) -> float:
    """The share of the peak learning rate, as progress runs from 0 to 1."""
    return min(0.02 + progress / 0.03, 1.0, 0.01 + (1 - progress) / 0.6)


def fit(
    objective: Objective,
    steps: int,
    folder: Path,
    seed: int = 0,
    trainer: Mapping[str, Any] | None = None,
    schedule: Callable[[float], float] = warm_up_and_decay,
) -> None:
    """Train in place, going on from the state in ``folder`` if there is one.

    Args:
        objective: The model with its data and loss. For several devices it must be picklable.
        steps: How many batches each process trains on.
        folder: Where the log and the state to resume from are kept.
        seed: With the step and the process's rank, it fixes each batch.
        trainer: Arguments for ``lightning.Trainer``, such as ``devices``, and ``save_seconds``: how often the state
            is saved, by default every 60.
        schedule: The share of the peak learning rate at a progress from 0 to 1.
    """
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    options = {"devices": 1, "log_every_n_steps": min(steps, 25), **(trainer or {})}
    shown, save_seconds = options.pop("enable_progress_bar", True), options.pop("save_seconds", 60)
    job = _Job(objective, steps, seed, schedule, folder / RESUME_FILE, save_seconds, shown)
    if job.done < steps:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")  # advice on workers and on folders that exist
            _run(_trainer(folder, options), job)
    if not is_first_process():
        raise WorkerDone


def _trainer(folder: Path, options: dict[str, Any]) -> lightning.Trainer:
    """DDP joins the processes that a launcher started, or else spawns its own.

    Lightning would run the whole command again in each, which in a sweep means every job.
    """
    launched = int(os.environ.get("WORLD_SIZE", os.environ.get("SLURM_NTASKS", 1))) > 1
    if options.get("strategy", "auto") in ("auto", "ddp") and (launched or options["devices"] != 1):
        options["strategy"] = f"{'ddp' if launched else 'ddp_spawn'}_find_unused_parameters_true"
    elif options.get("strategy") == "ddp":
        del options["strategy"]
    quiet = dict.fromkeys(("enable_checkpointing", "enable_model_summary", "enable_progress_bar"), False)
    plugins = None if launched else [LightningEnvironment()]
    try:
        return lightning.Trainer(
            **{"max_epochs": 1, "logger": CSVLogger(folder, name="log"), "plugins": plugins, **quiet, **options}
        )
    except Exception as error:  # Lightning refuses its arguments with errors of many types
        raise InputError(f"trainer: {str(error).strip().splitlines()[0]}") from error


def _run(trainer: lightning.Trainer, job: "_Job") -> None:
    """Fit, and undo Lightning's turning of Ctrl-C into a failure and of SIGTERM into a success."""
    on_interrupt = signal.getsignal(signal.SIGINT)
    try:
        trainer.fit(job)
    except SIGTERMException:
        raise SystemExit(128 + signal.SIGTERM) from None
    except SystemExit:
        signal.signal(signal.SIGINT, on_interrupt)
        raise KeyboardInterrupt from None


class _Job(lightning.LightningModule):
    def __init__(
        self,
        objective: Objective,
        steps: int,
        seed: int,
        schedule: Callable[[float], float],
        state: Path,
        save_seconds: float,
        shown: bool,
    ) -> None:
        super().__init__()
        self.objective, self.steps, self.seed, self.schedule = objective, steps, seed, schedule
        self.state, self.save_seconds, self.shown = state, save_seconds, shown
        self.automatic_optimization = False
        self.done: Tensor
        self.register_buffer("done", torch.tensor(0))
        self.optimizer_states = self._restore() if state.exists() else []

    def _restore(self) -> list[dict[str, Any]]:
        try:
            saved = torch.load(self.state, "cpu", weights_only=True)
            self.load_state_dict(saved["state_dict"])
        except (RuntimeError, KeyError, EOFError, pickle.UnpicklingError) as error:
            raise InputError(f"{self.state} is damaged or from another model: delete it to start again") from error
        log.info("going on from step %d of %d", self.done, self.steps)
        return saved["optimizer_states"]

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        optimizers = self.objective.optimizers()
        for optimizer in optimizers:
            for group in optimizer.param_groups:
                group["peak_lr"] = group["lr"]
        for optimizer, state in zip(optimizers, self.optimizer_states, strict=False):
            optimizer.load_state_dict(deepcopy(state))  # spawned processes would share its memory
        return optimizers

    def train_dataloader(self) -> DataLoader:
        return DataLoader(_Batches(self), batch_size=None, collate_fn=lambda batch: batch)

    def on_train_start(self) -> None:
        hidden = None if self.shown and self.trainer.is_global_zero else True  # None: unless in a terminal
        self.bar = tqdm(desc="training", total=self.steps, initial=int(self.done), unit="step", disable=hidden)
        self.saved_at = time.monotonic()

    def training_step(self, batch: Any) -> None:
        losses = self.objective(batch)
        self.objective.zero_grad()
        self.manual_backward(torch.stack(list(losses.values())).sum())
        if not nn.utils.clip_grad_norm_(self.parameters(), 5.0).isfinite():
            raise InputError(f"training diverged at step {int(self.done) + 1}: lower the learning rate")
        optimizers = self.optimizers()
        for optimizer in optimizers if isinstance(optimizers, list) else [optimizers]:
            for group in optimizer.param_groups:
                group["lr"] = group["peak_lr"] * self.schedule(int(self.done) / self.steps)
            optimizer.step()
        self.log_dict({name: loss.detach() for name, loss in losses.items()} | {"step": int(self.done)}, batch_size=1)
        self.done += 1
        self.bar.set_postfix(loss=sum(loss.item() for loss in losses.values()), refresh=False)
        self.bar.update()

    def on_train_batch_end(self, *_: Any) -> None:
        due = time.monotonic() - self.saved_at >= self.save_seconds
        if self.trainer.is_global_zero and (due or self.done == self.steps or self.trainer.received_sigterm):
            optimizers = [optimizer.state_dict() for optimizer in self.trainer.optimizers]
            with replacing(self.state) as scratch:
                torch.save({"state_dict": self.state_dict(), "optimizer_states": optimizers}, scratch)
            self.saved_at = time.monotonic()
            if self.shown and self.bar.disable:
                log.info("saved step %d of %d", self.done, self.steps)

    def on_train_end(self) -> None:
        self.bar.close()


class _Batches(IterableDataset):
    """The batches that a job has yet to see. Each has its own seed, so a resumed run repeats none."""

    def __init__(self, job: _Job) -> None:
        self.job, self.steps = job, range(int(job.done), job.steps)

    def __len__(self) -> int:
        return len(self.steps)

    def __iter__(self) -> Iterator[Any]:
        for step in self.steps:
            seed = np.random.SeedSequence([self.job.seed, self.job.global_rank, step])
            torch.manual_seed(seed.generate_state(1)[0])
            yield self.job.objective.batch(np.random.default_rng(seed))
