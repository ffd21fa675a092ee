import multiprocessing
import os
import signal
import socket

import numpy as np
import pytest
import torch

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


def launched(rank, port, folder):
    os.environ |= {"TORCHELASTIC_RUN_ID": "test", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port)}
    os.environ |= {"RANK": str(rank), "LOCAL_RANK": str(rank), "WORLD_SIZE": "2", "GLOO_SOCKET_IFNAME": "lo"}
    line = Line()
    fit(line, STEPS, folder, trainer=EAGER | {"devices": 2})
    torch.save(line.state_dict(), folder / f"result-{rank}.pt")


def test_launched_processes_average_their_gradients_and_only_the_first_goes_on(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    processes = [fork.Process(target=launched, args=(rank, port, tmp_path), daemon=True) for rank in range(2)]
    for process in processes:
        process.start()
    for process in processes:
        process.join(60)
    assert [process.exitcode for process in processes] == [0, 0]
    assert [path.name for path in tmp_path.glob("result*")] == ["result-0.pt"]
    torch.testing.assert_close(torch.load(tmp_path / "result-0.pt"), by_hand(ranks=2))


def test_a_foreign_state_and_bad_options_are_named(tmp_path):
    with pytest.raises(InputError, match=r"trainer: .*devicse"):
        fit(Line(), 1, tmp_path, trainer={"devicse": 1})
    fit(Line(), 1, tmp_path)
    with pytest.raises(InputError, match=f"{RESUME_FILE} is damaged or from another model"):
        fit(Line(width=2), 2, tmp_path)
