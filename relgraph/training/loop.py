"""The one training loop, on Lightning: seeded batches, a warm-up and decay, logs, resuming and DDP."""

import logging
import warnings
from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any

import lightning
import numpy as np
import torch
from lightning.pytorch.callbacks import ModelCheckpoint, TQDMProgressBar
from lightning.pytorch.loggers import CSVLogger
from torch import Tensor, nn
from torch.utils.data import DataLoader, IterableDataset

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
        objective: The model with its data and loss.
        steps: How many batches each process trains on.
        folder: Where the log and the state to resume from are kept.
        seed: With the step and the process's rank, it fixes each batch.
        trainer: Arguments for ``lightning.Trainer``, such as ``devices`` and ``strategy``.
        schedule: The share of the peak learning rate at a progress from 0 to 1.
    """
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    options = {"devices": 1, "enable_progress_bar": True, "log_every_n_steps": min(steps, 25), **(trainer or {})}
    saver = ModelCheckpoint(
        folder, Path(RESUME_FILE).stem, train_time_interval=timedelta(minutes=1), enable_version_counter=False
    )
    state = folder / RESUME_FILE
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")  # advice on workers and on folders that exist
        runner = lightning.Trainer(
            max_epochs=1,
            logger=CSVLogger(folder, name="log"),
            callbacks=[saver, *[TQDMProgressBar(refresh_rate=5)] * options["enable_progress_bar"]],
            enable_model_summary=False,
            **options,
        )
        runner.fit(
            _Job(objective, steps, seed, schedule), ckpt_path=state if state.exists() else None, weights_only=True
        )
        runner.save_checkpoint(state)


class _Job(lightning.LightningModule):
    def __init__(self, objective: Objective, steps: int, seed: int, schedule: Callable[[float], float]) -> None:
        super().__init__()
        self.objective, self.steps, self.seed, self.schedule = objective, steps, seed, schedule
        self.automatic_optimization = False
        self.done: Tensor
        self.register_buffer("done", torch.tensor(0))

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        optimizers = self.objective.optimizers()
        for optimizer in optimizers:
            for group in optimizer.param_groups:
                group["peak_lr"] = group["lr"]
        return optimizers

    def train_dataloader(self) -> DataLoader:
        return DataLoader(_Batches(self), batch_size=None, collate_fn=lambda batch: batch)

    def training_step(self, batch: Any) -> None:
        losses = self.objective(batch)
        self.objective.zero_grad()
        self.manual_backward(torch.stack(list(losses.values())).sum())
        nn.utils.clip_grad_norm_(self.parameters(), 5.0, error_if_nonfinite=True)
        for optimizer in self.trainer.strategy._lightning_optimizers:
            for group in optimizer.param_groups:
                group["lr"] = group["peak_lr"] * self.schedule(int(self.done) / self.steps)
            optimizer.step()
        self.done += 1
        self.log_dict({name: loss.detach() for name, loss in losses.items()}, prog_bar=True, batch_size=1)


class _Batches(IterableDataset):
    """The batches that a job has yet to see. Each has its own seed, so a resumed run repeats none."""

    def __init__(self, job: _Job) -> None:
        self.job = job

    def __len__(self) -> int:
        return self.job.steps

    def __iter__(self) -> Iterable[Any]:  # type: ignore[override]
        job = self.job
        for step in range(int(job.done), job.steps):
            yield job.objective.batch(np.random.default_rng([job.seed, job.global_rank, step]))
