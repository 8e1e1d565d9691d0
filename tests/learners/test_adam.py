import torch

from rlcore.learners.adam import Adam


def test_matches_pytorchs_adam_with_clipping():
    generator = torch.Generator().manual_seed(0)
    theirs = torch.randn(30, generator=generator).requires_grad_()
    ours = Adam(theirs.detach().clone(), eps=1e-3, max_grad_norm=4.0)
    optimizer = torch.optim.Adam([theirs], lr=0.01, eps=1e-3)
    for size in (0.1, 3.0, 0.5, 10.0, 0.001):
        theirs.grad = size * torch.randn(30, generator=generator)
        ours.gradient.copy_(theirs.grad)
        ours.step(0.01)
        torch.nn.utils.clip_grad_norm_([theirs], 4.0)
        optimizer.step()
        torch.testing.assert_close(ours.weights, theirs.detach())
