"""The rules that choose which of a picture's tokens to keep. Each works on a batch of pictures."""

import torch

LEVELS = 4096  # a cosine is a multiple of 1/LEVELS, so that sums are exact, and a tie is a tie on every device


def similarity(tokens: torch.Tensor) -> torch.Tensor:
    """`tokens[picture, token, width]` → `[picture, token, token]`: cosines about the mean token, and 0 if negative."""
    unit = torch.nn.functional.normalize(tokens - tokens.mean(1, keepdim=True), dim=-1)
    return ((unit @ unit.mT).float().clamp(0, 1) * LEVELS).round() / LEVELS


def received(queries: torch.Tensor, keys: torch.Tensor, n_heads: int) -> torch.Tensor:
    """`[picture, token]`: the attention that each token receives, averaged over heads and queries."""
    queries, keys = (each.unflatten(-1, (n_heads, -1)).transpose(1, 2) for each in (queries, keys))
    return (queries * queries.shape[-1] ** -0.5 @ keys.mT).softmax(-1).float().mean((1, 2))


def top(worth: torch.Tensor, k: int) -> torch.Tensor:
    """Rank once: `worth[picture, token]` → the best `[picture, k]`."""
    return worth.argsort(dim=-1, descending=True, stable=True)[:, :k]


def greedy(similar: torch.Tensor, attention: torch.Tensor | None, k: int) -> torch.Tensor:
    """Rank again after each token: `[picture, k]`, in the order taken. With no `attention`, the worth is coverage."""
    pictures, kept = torch.arange(len(similar), device=similar.device), []
    covered = torch.zeros_like(similar[:, 0])  # each token's largest similarity to a kept one
    taken = torch.zeros_like(covered)
    for _ in range(k):
        worth = (similar - covered[:, None]).relu_().sum(-1) if attention is None else attention * (1 - covered)
        best = (worth - taken).argmax(-1)
        taken[pictures, best] = torch.inf
        covered = covered.maximum(similar[pictures, best])
        kept.append(best)
    return torch.stack(kept, 1)


def grid(side: int, rows: int, columns: int) -> torch.Tensor:
    """`[rows × columns]`: the token at the centre of each cell, among `side × side`."""
    down, across = ((2 * torch.arange(n) + 1) * side // (2 * n) for n in (rows, columns))
    return (side * down[:, None] + across).flatten()
