"""Our functions as PyTorch operators, which autograd and torch.compile can follow."""
