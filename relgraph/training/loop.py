"""The one training loop, on Lightning: seeded batches, a warm-up and decay, logs, resuming and DDP."""

import logging
import os
import pickle
import signal
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import lightning
import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from relgraph.errors import InputError
from relgraph.training.trainer import StateFiles, build_trainer

log = logging.getLogger(__name__)

RESUME_FILE = "resume.ckpt"


class Objective(nn.Module):
    """What a training job has to say: how to draw a batch, what it costs, and what follows the gradient."""

    needs_float64 = True  # which Apple's GPUs lack

    def batch(self, rng: np.random.Generator) -> Any:
        """Draw one training batch: tensors in any collection, or a PyG ``Batch``."""
        raise NotImplementedError

    def forward(self, batch: Any) -> dict[str, Tensor]:
        """The terms of the loss, by name. This may run under autocast: compute boxes and losses in float32."""
        raise NotImplementedError

    def optimizers(self) -> list[Optimizer]:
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
    job = _Job(objective, steps, seed, schedule, folder / RESUME_FILE)
    if job.done < steps:
        options = {"log_every_n_steps": min(steps, 25), **(trainer or {})}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")  # advice on workers and on folders that exist
            _run(build_trainer(job.state, options, objective.needs_float64), job)
    if not is_first_process():
        raise WorkerDone


def _run(trainer: lightning.Trainer, job: "_Job") -> None:
    """Fit, and undo Lightning's turning of Ctrl-C into a failure."""
    on_interrupt = signal.getsignal(signal.SIGINT)
    try:
        trainer.fit(job, ckpt_path=job.state if job.done else None)
    except SystemExit as stop:
        if not isinstance(stop.__context__, KeyboardInterrupt):
            raise
        signal.signal(signal.SIGINT, on_interrupt)
        raise KeyboardInterrupt from None


class _Job(lightning.LightningModule):
    def __init__(
        self, objective: Objective, steps: int, seed: int, schedule: Callable[[float], float], state: Path
    ) -> None:
        super().__init__()
        self.objective, self.steps, self.seed, self.schedule, self.state = objective, steps, seed, schedule, state
        self.terminated = False
        self.done: Tensor
        self.register_buffer("done", torch.tensor(0))
        if state.exists():
            try:
                self.load_state_dict(StateFiles().load_checkpoint(state)["state_dict"])
            except (RuntimeError, KeyError, EOFError, pickle.UnpicklingError) as error:
                raise InputError(f"{state} is damaged or from another model: delete it to start again") from error
            log.info("going on from step %d of %d", self.done, steps)

    def configure_optimizers(self) -> Optimizer:
        return _Together(self.objective.optimizers())

    def train_dataloader(self) -> "_Batches":
        return _Batches(self.objective, range(int(self.done), self.steps), [self.seed, self.global_rank])

    def on_train_start(self) -> None:
        # Lightning's own handler sends to the other processes at once, and hangs if they are amid another exchange.
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, lambda *_: setattr(self, "terminated", True))

    def training_step(self, batch: Any) -> Tensor:
        losses, step = self.objective(batch), int(self.done)
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = group["peak_lr"] * self.schedule(step / self.steps)
        self.log_dict({name: loss.detach() for name, loss in losses.items()}, prog_bar=True, batch_size=1)
        self.log("step", step, batch_size=1)
        self.done += 1
        return torch.stack(list(losses.values())).sum()

    def on_before_optimizer_step(self, optimizer: Optimizer) -> None:
        """Clip the gradients, unscaled by now. In float16 an overflow only skips the step and lowers the scale."""
        scaler = getattr(self.trainer.precision_plugin, "scaler", None)
        if not nn.utils.clip_grad_norm_(self.parameters(), 5.0).isfinite() and (not scaler or scaler.get_scale() < 1):
            raise InputError(f"training diverged at step {int(self.done)}: lower the learning rate")

    def on_train_batch_end(self, *_: Any) -> None:
        terminated = self.trainer.strategy.reduce_boolean_decision(self.terminated, all=False)
        if terminated or self.done == self.steps:
            self.trainer.save_checkpoint(self.state)
        if terminated:
            raise SystemExit(128 + signal.SIGTERM)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        (checkpoint["optimizer_states"],) = checkpoint["optimizer_states"]  # one for each of the objective's
        if self.trainer.is_global_zero and self.trainer.progress_bar_callback is None:
            log.info("saving step %d of %d", self.done, self.steps)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["optimizer_states"] = [checkpoint["optimizer_states"]]


class _Together(Optimizer):
    """Several optimizers as one, which is what Lightning's loss scaling and timed checkpoints need."""

    def __init__(self, parts: list[Optimizer]) -> None:
        super().__init__([group for part in parts for group in part.param_groups], {})
        self.parts = parts
        for group in self.param_groups:
            group["peak_lr"] = group["lr"]

    def step(self, closure: Any = None) -> Any:
        loss = closure and closure()
        for part in self.parts:
            part.step()
        return loss

    def state_dict(self) -> Any:
        return [part.state_dict() for part in self.parts]

    def load_state_dict(self, state_dict: Any) -> None:
        for part, state in zip(self.parts, state_dict, strict=True):
            part.load_state_dict(state)
        self.param_groups = [group for part in self.parts for group in part.param_groups]


class _Batches:
    """The batches that a job has yet to see. Each has its own seed, so a resumed run repeats none."""

    def __init__(self, objective: Objective, steps: range, seed: list[int]) -> None:
        self.objective, self.steps, self.seed = objective, steps, seed

    def __len__(self) -> int:
        return len(self.steps)

    def __iter__(self) -> Iterator[Any]:
        for step in self.steps:
            seed = np.random.SeedSequence([*self.seed, step])
            torch.manual_seed(seed.generate_state(1)[0])
            yield self.objective.batch(np.random.default_rng(seed))
