import multiprocessing
import os
import signal
import socket

import numpy as np
import pytest
import torch
from lightning.pytorch.plugins import MixedPrecision
from torch_geometric.data import Batch, Data

from relgraph.errors import InputError
from relgraph.training.loop import RESUME_FILE, Objective, fit, warm_up_and_decay

STEPS = 8
EAGER = {"save_seconds": 0, "accelerator": "cpu"}
fork = multiprocessing.get_context("fork")


class Line(Objective):
    """Two optimizers with a state each. It can send its own process a signal before a given batch."""

    def __init__(self, signal_at=None, number=signal.SIGKILL, width=3):
        super().__init__()
        torch.manual_seed(0)
        self.layer, self.drawn, self.signal_at, self.number = torch.nn.Linear(width, 1), 0, signal_at, number

    def batch(self, rng):
        if self.drawn == self.signal_at:
            os.kill(os.getpid(), self.number)
        self.drawn += 1
        return torch.tensor(rng.normal(size=(4, 3))).float()

    def forward(self, batch):
        return {"error": (self.layer(batch) - batch[:, :1]).square().mean() / 10}

    def optimizers(self):
        return [torch.optim.Adam([self.layer.weight], 0.1), torch.optim.SGD([self.layer.bias], 0.1, 0.9)]


def by_hand(ranks=1):
    line = Line()
    optimizers = line.optimizers()
    for step in range(STEPS):
        line.zero_grad()
        for rank in range(ranks):
            (line(line.batch(np.random.default_rng([0, rank, step])))["error"] / ranks).backward()
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = 0.1 * warm_up_and_decay(step / STEPS)
            optimizer.step()
    return line.state_dict()


@pytest.mark.parametrize(
    ("number", "options", "status", "left"), [(signal.SIGKILL, EAGER, -9, 5), (signal.SIGTERM, {}, 143, 4)]
)
def test_a_killed_training_resumes_to_the_same_weights(tmp_path, number, options, status, left):
    victim = fork.Process(target=fit, args=(Line(3, number), STEPS, tmp_path, 0, options | {"accelerator": "cpu"}))
    victim.start()
    victim.join(60)
    assert victim.exitcode == status
    resumed, finished = Line(), Line()
    fit(resumed, STEPS, tmp_path, trainer=EAGER)
    fit(finished, STEPS, tmp_path, trainer=EAGER)
    assert (resumed.drawn, finished.drawn) == (left, 0)
    torch.testing.assert_close(resumed.state_dict(), by_hand())
    torch.testing.assert_close(finished.state_dict(), by_hand())


def test_ctrl_c_is_an_interrupt_and_still_works_afterwards(tmp_path):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        fit(Line(2, signal.SIGINT), STEPS, tmp_path, trainer=EAGER)
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


def torchrun(rank):
    return {"TORCHELASTIC_RUN_ID": "test", "RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": 2}


def sbatch(tasks):
    return {"SLURM_JOB_ID": 7, "SLURM_JOB_NAME": "job", "SLURM_NTASKS": tasks, "SLURM_NNODES": 1} | dict.fromkeys(
        ("SLURM_PROCID", "SLURM_LOCALID", "SLURM_NODEID"), 0
    )


def srun(rank):
    step = {"SLURM_STEP_NUM_TASKS": 2, "SLURM_STEP_NUM_NODES": 1}
    return sbatch(2) | step | {"SLURM_PROCID": rank, "SLURM_LOCALID": rank}


def launched(variables, port, line, folder, options):
    os.environ |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "GLOO_SOCKET_IFNAME": "lo"}
    os.environ |= {name: str(value) for name, value in variables.items()}
    fit(line, STEPS, folder, trainer={"accelerator": "cpu"} | options)
    torch.save(line.state_dict(), folder / f"result-{variables.get('RANK', variables.get('SLURM_PROCID'))}.pt")


def launch(launcher, lines, folder, **options):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    processes = [
        fork.Process(target=launched, args=(launcher(rank), port, line, folder, options), daemon=True)
        for rank, line in enumerate(lines)
    ]
    for process in processes:
        process.start()
    for process in processes:
        process.join(60)
    return [process.exitcode for process in processes]


@pytest.mark.parametrize(("launcher", "devices"), [(torchrun, 2), (srun, 2), (srun, 1)])
def test_launched_processes_average_their_gradients_and_only_the_first_goes_on(tmp_path, launcher, devices):
    assert launch(launcher, [Line(), Line()], tmp_path, devices=devices, save_seconds=0) == [0, 0]
    assert [path.name for path in tmp_path.glob("result*")] == ["result-0.pt"]
    torch.testing.assert_close(torch.load(tmp_path / "result-0.pt"), by_hand(ranks=2))


def test_a_foreign_state_and_bad_options_are_named(tmp_path):
    with pytest.raises(InputError, match=r"trainer: .*devicse"):
        fit(Line(), 1, tmp_path, trainer={"devicse": 1})
    fit(Line(), 1, tmp_path)
    with pytest.raises(InputError, match=f"{RESUME_FILE} is damaged or from another model"):
        fit(Line(width=2), 2, tmp_path)


def test_a_sigterm_to_one_process_saves_and_stops_both(tmp_path):
    assert launch(srun, [Line(), Line(3, signal.SIGTERM)], tmp_path) == [143, 143]
    assert torch.load(tmp_path / RESUME_FILE)["state_dict"]["done"] == 4
    assert launch(srun, [Line(), Line()], tmp_path) == [0, 0]
    torch.testing.assert_close(torch.load(tmp_path / "result-0.pt"), by_hand(ranks=2))


@pytest.mark.parametrize("variables", [sbatch(1), sbatch(4), srun(0) | {"SLURM_PTY_PORT": 1}])
def test_one_process_under_slurm_trains_alone_and_resumes_no_stray_state(tmp_path, monkeypatch, variables):
    fit(Line(), 2, tmp_path / "other")
    (tmp_path / "other" / RESUME_FILE).rename(tmp_path / "hpc_ckpt_1.ckpt")
    monkeypatch.chdir(tmp_path)
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    fit(line := Line(), STEPS, tmp_path, trainer=EAGER)
    torch.testing.assert_close(line.state_dict(), by_hand())


def test_a_state_of_format_1_resumes_with_its_optimizers(tmp_path):
    with pytest.raises(SystemExit):
        fit(Line(3, signal.SIGTERM), STEPS, tmp_path, trainer=EAGER)
    saved = torch.load(tmp_path / RESUME_FILE)
    torch.save({name: saved[name] for name in ("state_dict", "optimizer_states")}, tmp_path / RESUME_FILE)
    fit(line := Line(), STEPS, tmp_path, trainer=EAGER)
    torch.testing.assert_close(line.state_dict(), by_hand())


def test_a_state_that_holds_code_is_refused_and_not_run(tmp_path):
    class Code:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"state_dict": Code()}, tmp_path / RESUME_FILE)
    with pytest.raises(InputError, match="damaged"):
        fit(Line(), 1, tmp_path)
    assert not (tmp_path / "ran").exists()


def test_a_batch_may_be_a_graph(tmp_path):
    class Graphs(Line):
        def batch(self, rng):
            return Batch.from_data_list([Data(x=rows) for rows in super().batch(rng).chunk(2)])

        def forward(self, batch):
            return super().forward(batch.x)

    fit(graphs := Graphs(), STEPS, tmp_path, trainer=EAGER)
    torch.testing.assert_close(graphs.state_dict(), by_hand())


def in_float16(scale):
    return EAGER | {"plugins": [MixedPrecision("16-mixed", "cpu", torch.amp.GradScaler("cpu", scale))]}


def test_scaled_gradients_are_unscaled_before_they_are_clipped(tmp_path):
    fit(line := Line(), STEPS, tmp_path, trainer=in_float16(2.0**12))
    torch.testing.assert_close(line.state_dict(), by_hand(), atol=2e-3, rtol=0)


def test_an_overflow_skips_steps_and_is_no_divergence(tmp_path):
    fit(line := Line(), 60, tmp_path, trainer=in_float16(2.0**26))
    assert torch.load(tmp_path / RESUME_FILE)["MixedPrecision"]["scale"] < 2**22
    torch.testing.assert_close(line.layer.weight.data, torch.tensor([[1.0, 0, 0]]), atol=0.1, rtol=0)


@pytest.mark.parametrize("options", [EAGER, in_float16(8.0)])
def test_a_loss_that_stays_nan_is_divergence(tmp_path, options):
    line = Line()
    line.layer.bias.data.fill_(torch.nan)
    with pytest.raises(InputError, match="diverged"):
        fit(line, STEPS, tmp_path, trainer=options)
