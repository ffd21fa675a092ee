import torch

from relgraph.training.muon import Muon


def test_takes_the_steps_of_torchs_own():
    torch.manual_seed(0)
    ours, theirs = ([torch.ones(shape, requires_grad=True) for shape in ((6, 20), (30, 8))] for _ in range(2))
    optimizers = Muon(ours, 0.1, 0.05), torch.optim.Muon(theirs, 0.1, 0.05, adjust_lr_fn="match_rms_adamw")
    for _ in range(3):
        for first, second in zip(ours, theirs, strict=True):
            first.grad = second.grad = torch.randn_like(first)
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(ours, theirs, atol=0.005, rtol=0)
