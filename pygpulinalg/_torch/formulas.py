"""Gradients in terms of the thin SVD ``x = u @ diag(s) @ vh``.

All of it is in double precision, so that neither the range of float32 nor TF32 shows in a gradient.
"""

from typing import NamedTuple

import torch
from torch import Tensor

# Values this many eps of the largest apart are a tie, and one this small is zero.
TIE_WIDTH = 8


def widen(tensor: Tensor) -> Tensor:
    return tensor.to(torch.complex128 if tensor.is_complex() else torch.float64)


def times(a: Tensor, b: Tensor) -> Tensor:
    """``a @ b``. A batched GEMM is many times slower than this on tiny matrices."""
    if a.ndim == 2 or a.shape[-1] == 0 or max(a.shape[-2], a.shape[-1], b.shape[-1]) > 4:
        return a @ b
    columns, rows = a.unsqueeze(-1).unbind(-2), b.unsqueeze(-3).unbind(-2)
    product = columns[0] * rows[0]
    for column, row in zip(columns[1:], rows[1:], strict=True):
        product = torch.addcmul(product, column, row)
    return product


def _in_rows(s: Tensor) -> Tensor:
    return s.unsqueeze(-1)


def _in_columns(s: Tensor) -> Tensor:
    return s.unsqueeze(-2)


class Factors(NamedTuple):
    u: Tensor
    s: Tensor
    vh: Tensor
    blur: Tensor  # For each matrix, the most that counts as zero.

    @staticmethod
    def of(u: Tensor, s: Tensor, vh: Tensor) -> "Factors":
        blur = TIE_WIDTH * torch.finfo(s.dtype).eps * widen(s[..., :1])
        return Factors(widen(u), widen(s), widen(vh), blur)

    def inverse(self, numbers: Tensor) -> Tensor:
        """Of a number for each value or pair of values, and 0 for those that count as zero."""
        blur = self.blur if numbers.ndim == self.blur.ndim else self.blur.unsqueeze(-1)
        return numbers.reciprocal().masked_fill(numbers.abs() <= blur, 0)

    def with_values(self, values: Tensor) -> Tensor:
        return times(self.u * _in_columns(values), self.vh)


def through_vectors(
    factors: Factors, grad_u: Tensor, grad_s: Tensor | None, grad_vh: Tensor
) -> Tensor:
    """It leaves out u and v turning together at a tie, and turning apart at a zero."""
    u, s, vh, _ = factors
    along_u, along_vh = times(u.mH, grad_u), times(grad_vh, vh.mH)
    turn_u, turn_v = along_u - along_u.mH, along_vh.mH - along_vh
    core = (turn_u + turn_v) * factors.inverse(_in_columns(s) - _in_rows(s)) / 2
    core = core + (turn_u - turn_v) * factors.inverse(_in_columns(s) + _in_rows(s)) / 2
    if grad_s is not None:
        core = core + torch.diag_embed(grad_s)
    inverse = factors.inverse(s)
    if vh.shape[-1] > s.shape[-1]:
        outside = _in_rows(inverse) * (grad_vh - times(along_vh, vh))
        return times(u, times(core, vh) + outside)
    left = times(u, core)
    if u.shape[-2] > s.shape[-1]:
        left = left + (grad_u - times(u, along_u)) * _in_columns(inverse)
    return times(left, vh)


def with_fixed_phases(u: Tensor, grad_u: Tensor, vh: Tensor, grad_vh: Tensor) -> Tensor:
    """``grad_vh``, with the turn of each pair of vectors that keeps its pivot in vh real."""
    twist = (u.conj() * grad_u).sum(-2).imag + (vh * grad_vh.conj()).sum(-1).imag
    pivots = vh.real.argmax(-1, keepdim=True)
    is_pivot = torch.arange(vh.shape[-1], device=vh.device) == pivots
    size = _in_rows(twist) / vh.real.gather(-1, pivots)
    return grad_vh + torch.complex(torch.zeros_like(size), size) * is_pivot


def onto_thin_factor(full: Tensor, grad_full: Tensor, count: int) -> Tensor:
    """The further columns of a full factor move only to stay orthogonal to the first ``count``."""
    thin, further = full[..., :count], widen(full[..., count:])
    overlaps = times(widen(grad_full[..., count:]).mH, widen(thin))
    return widen(grad_full[..., :count]) - times(further, overlaps)


def of_function_of_values(
    factors: Factors, grad: Tensor, over_gaps: Tensor | None, over_sums: Tensor
) -> Tensor:
    """For ``u @ diag(f(s)) @ vh``, which is smooth at ties.

    The weights are half of (fᵢ − fⱼ) / (sᵢ − sⱼ), and half of (fᵢ + fⱼ) / (sᵢ + sⱼ).
    """
    u, s, vh, _ = factors
    if vh.shape[-1] > s.shape[-1]:
        adjoint = factors._replace(u=vh.mH, vh=u.mH)
        return of_function_of_values(adjoint, grad.mH, over_gaps, over_sums).mH
    grad_v = times(grad, vh.mH)
    inner = times(u.mH, grad_v)
    core = (inner - inner.mH) * over_sums
    if over_gaps is not None:
        core = core + (inner + inner.mH) * over_gaps
    if u.shape[-2] == s.shape[-1]:
        return times(times(u, core), vh)
    weights = _in_columns(2 * over_sums.diagonal(0, -2, -1))
    return times(times(u, core - inner * weights) + grad_v * weights, vh)


def of_polar_factor(factors: Factors, grad: Tensor) -> Tensor:
    s = factors.s
    over_sums = factors.inverse(_in_rows(s) + _in_columns(s))
    return of_function_of_values(factors, grad, None, over_sums)


def as_rotation(factors: Factors, rotation: Tensor) -> Factors:
    """With the last value negative where ``u @ vh`` reflects."""
    u, s, vh, blur = factors
    signs = torch.where((u * times(rotation, vh.mT)).sum(-2) < 0, -1.0, 1.0).to(s.dtype)
    return Factors(u * _in_columns(signs), s * signs, vh, blur)


def of_pseudo_inverse(factors: Factors, grad: Tensor, kept: Tensor) -> Tensor:
    """It is exact whatever the size of the values that are cut off."""
    s = factors.s
    f = torch.where(kept, 1 / s, 0)
    both, one = _in_rows(kept) & _in_columns(kept), _in_rows(kept) ^ _in_columns(kept)
    products = _in_rows(f) * _in_columns(f)
    across = torch.where(one, (_in_rows(f) - _in_columns(f)) / (_in_rows(s) - _in_columns(s)), 0)
    over_sums = torch.where(
        both | one, (_in_rows(f) + _in_columns(f)) / (_in_rows(s) + _in_columns(s)), 0
    )
    return of_function_of_values(factors, grad.mH, (across - products) / 2, over_sums / 2)


def shared_evenly(is_tied: Tensor) -> Tensor:
    """Weights along the last axis that add up to 1."""
    weights = is_tied.to(torch.float64)
    return weights / weights.sum(-1, keepdim=True)


def of_norm_of_values(factors: Factors, order: str) -> Tensor:
    """At a tie or a zero, this is the shortest subgradient, which no choice of vectors changes."""
    s = factors.s
    weights = (s > factors.blur).to(s.dtype)
    if order != "nuc":
        extreme = s[..., :1] if order == "2" else s[..., -1:]
        weights = weights * shared_evenly((s - extreme).abs() <= factors.blur)
    return factors.with_values(weights)


def of_norm_of_sums(x: Tensor, order: str) -> Tensor:
    axis = -2 if order.endswith("1") else -1
    sums = x.abs().sum(axis)
    extreme = sums.amin(-1, True) if order.startswith("-") else sums.amax(-1, True)
    return x.sgn() * shared_evenly(sums == extreme).unsqueeze(axis)
