"""GPUs that torch finds but that cannot do the work, played by mocks."""

from types import SimpleNamespace

import pytest
import torch
from torch.overrides import TorchFunctionMode

from relgraph import InputError, hardware
from relgraph.cli import demo
from relgraph.cli.main import main
from relgraph.detection.loading import load_detector
from relgraph.hardware import choose_device
from relgraph.pipeline import job
from relgraph.training.loop import fit
from tests.training.test_loop import STEPS, Line, by_hand

OLD = RuntimeError("CUDA error: no kernel image is available for execution on the device\nFor debugging...")
APPLE = TypeError("Cannot convert a MPS Tensor to float64 dtype as the MPS framework doesn't support float64.")
FULL = torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.\nSee the documentation")


@pytest.fixture
def gpu(monkeypatch):
    """Installs a GPU that allocates, but raises an error when it computes in one of some types."""

    def install(kind, error, *dtypes):
        class Faulty(TorchFunctionMode):
            def __torch_function__(self, function, types, args=(), kwargs=None):
                kwargs = kwargs or {}
                if not str(kwargs.get("device")).startswith(kind):
                    return function(*args, **kwargs)
                if kwargs.get("dtype") in dtypes:
                    raise error
                return SimpleNamespace(device=torch.device(kind, 0), exp=list)

        monkeypatch.setattr(torch.cuda if kind == "cuda" else torch.backends.mps, "is_available", lambda: True)
        monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: None)  # which optimizers ask
        return Faulty()

    hardware._computes.cache_clear()
    yield install
    hardware._computes.cache_clear()


@pytest.mark.parametrize("wanted", [None, "cuda"])
def test_a_gpu_that_is_too_old_gives_way_to_the_cpu_with_one_notice(gpu, caplog, wanted):
    with gpu("cuda", OLD, torch.float32, torch.float64):
        assert [load_detector(device=wanted).device.type for _ in range(2)] == ["cpu", "cpu"]
    assert caplog.text.count("using the CPU") == 1


def test_apples_gpu_is_kept_for_work_without_float64(gpu):
    with gpu("mps", APPLE, torch.float64):
        assert [choose_device("mps", float64).type for float64 in (True, False)] == ["cpu", "mps"]


@pytest.mark.parametrize(("kind", "error"), [("cuda", OLD), ("mps", APPLE)])
@pytest.mark.parametrize("named", [False, True])
def test_training_moves_to_the_cpu(gpu, tmp_path, caplog, kind, error, named):
    with gpu(kind, error, torch.float64):
        fit(line := Line(), STEPS, tmp_path, trainer={"accelerator": kind, "devices": [0]} if named else {})
    assert f"using the CPU, since {kind}" in caplog.text
    torch.testing.assert_close(line.state_dict(), by_hand())


def test_a_device_that_is_not_there_is_refused():
    with pytest.raises(InputError, match="cuda:99 cannot be used"):
        choose_device("cuda:99")


def test_a_gpu_out_of_memory_is_one_line(tmp_path, monkeypatch, capsys):
    def fail(*_, **__):
        raise FULL

    monkeypatch.setattr(demo, "main", fail)
    monkeypatch.setattr(job, "run_job", fail)
    for command in (["demo"], ["run", "experiment=relation", f"hydra.run.dir={tmp_path}"]):
        assert main(command) == 1
        lines = [line for line in "".join(capsys.readouterr()).splitlines() if "job folder" not in line]
        assert ["the GPU is out of memory" in line for line in lines] == [True]
