"""The operators on dense tensors. The public functions have checked their options."""

from typing import Any

import torch
from torch import Tensor

from .. import _core, _factors, _matmul, _standard, _svd
from .._call import Call
from . import formulas
from .formulas import Factors, times, widen
from .operator import check_operand, define, real_type, working_type


def _empty(x: Tensor, *sides: int, dtype: torch.dtype | None = None) -> Tensor:
    return x.new_empty((*x.shape[:-2], *sides), dtype=dtype or working_type(x))


def _short_side(x: Tensor) -> Any:
    return torch.sym_min(x.shape[-2], x.shape[-1])


def _factors_of(x: Tensor) -> Factors:
    """A matrix that was not finite has raised by now, or is meant to give NaN."""
    return Factors.of(*_svd_operator(x, False, False))


def _decompose(x: Tensor, full_matrices: bool, check_finite: int) -> tuple[Tensor, Tensor, Tensor]:
    u, s, vh = _svd.decompose(x, True, full_matrices, check_finite)
    return u, s, vh


def _svd_shapes(x: Tensor, full_matrices: bool, _: int) -> tuple[Tensor, Tensor, Tensor]:
    (m, n), k = x.shape[-2:], _short_side(x)
    u, vh = _empty(x, m, m if full_matrices else k), _empty(x, n if full_matrices else k, n)
    return u, _empty(x, k, dtype=real_type(x)), vh


def _svd_gradient(
    grad_u: Tensor | None,
    grad_s: Tensor | None,
    grad_vh: Tensor | None,
    u: Tensor,
    s: Tensor,
    vh: Tensor,
    *_: Any,
) -> Tensor:
    k = s.shape[-1]
    factors = Factors.of(u[..., :k], s, vh[..., :k, :])
    if grad_s is not None and grad_u is None and grad_vh is None:
        return factors.with_values(widen(grad_s))
    left, right = (
        torch.zeros_like(thin) if grad is None else formulas.onto_thin_factor(full, grad, k)
        for thin, full, grad in (
            (factors.u, u, grad_u),
            (factors.vh.mT, vh.mT, None if grad_vh is None else grad_vh.mT),
        )
    )
    right = right.mT
    if u.is_complex():
        right = formulas.with_fixed_phases(factors.u, left, factors.vh, right)
    return formulas.through_vectors(factors, left, grad_s, right)


def _values(x: Tensor, check_finite: bool) -> Tensor:
    values: Tensor = _svd.decompose(x, False, False, check_finite)[1]
    return values


def _polar(x: Tensor, left: bool, proper: bool, check_finite: bool) -> tuple[Tensor, Tensor]:
    return _factors.polar_factors(x, left, proper, check_finite)


def _polar_shapes(x: Tensor, left: bool, *_: bool) -> tuple[Tensor, Tensor]:
    side = x.shape[-2 if left else -1]
    return _empty(x, *x.shape[-2:]), _empty(x, side, side)


def _fused_polar_gradient(
    x: Tensor, grad_u: Tensor | None, grad_p: Tensor | None, left: bool, proper: bool
) -> Tensor:
    call = Call(x, "x")
    export = call.adapter.export
    of_u, of_p = (
        g if g is None else call.join(g, "grad").export(g, "grad") for g in (grad_u, grad_p)
    )
    tie_width = formulas.TIE_WIDTH * torch.finfo(real_type(x)).eps
    results = _core.polar_gradient(
        call.context(), export(x, "x"), of_u, of_p, left, proper, tie_width
    )
    gradient: Tensor = results[0]
    return gradient


def _polar_gradient(
    grad_u: Tensor | None,
    grad_p: Tensor | None,
    u: Tensor,
    _p: Tensor,
    x: Tensor,
    left: bool,
    proper: bool,
    _check_finite: bool,
) -> Tensor:
    """P is Uᴴ x or x Uᴴ."""
    if x.is_cuda and x.shape[-2] == x.shape[-1] <= _core.FUSED_POLAR_SIZE:
        fused: Tensor = _fused_polar_gradient_operator(x, grad_u, grad_p, left, proper)
        return fused
    factors = _factors_of(x)
    factors = formulas.as_rotation(factors, widen(u)) if proper else factors
    grad = widen(torch.zeros_like(u) if grad_u is None else grad_u)
    if grad_p is None:
        return formulas.of_polar_factor(factors, grad)
    grad_p, x, u = widen(grad_p), widen(x), widen(u)
    grad = grad + (times(grad_p.mH, x) if left else times(x, grad_p.mH))
    return formulas.of_polar_factor(factors, grad) + (
        times(grad_p, u) if left else times(u, grad_p)
    )


def _pinv(x: Tensor, rtols: Tensor | None, rtol: float | None) -> Tensor:
    inverse: Tensor = _standard.pseudo_inverse(x, rtol if rtols is None else rtols)
    return inverse


def _pinv_gradient(grad: Tensor, x: Tensor, rtols: Tensor | None, rtol: float | None) -> Tensor:
    factors = _factors_of(x)
    if rtol is None:
        rtol = max(x.shape[-2:]) * torch.finfo(real_type(x)).eps
    bar = factors.s[..., :1] * (rtol if rtols is None else rtols.unsqueeze(-1))
    return formulas.of_pseudo_inverse(factors, widen(grad), (factors.s > bar) & (factors.s > 0))


def _rank(x: Tensor, rtols: Tensor | None, rtol: float | None) -> Tensor:
    ranks: Tensor = _standard.rank(x, rtol if rtols is None else rtols)
    return ranks


def _norm(x: Tensor, order: str) -> Tensor:
    norms: Tensor = _standard.norm(x, order, False)
    return norms


def _norm_gradient(grad: Tensor, norms: Tensor, x: Tensor, order: str) -> Tensor:
    if order == "fro":
        size = widen(norms)[..., None, None]
        direction = torch.where(size == 0, 0, widen(x) / size)
    elif order in ("nuc", "2", "-2"):
        direction = formulas.of_norm_of_values(_factors_of(x), order)
    else:
        direction = formulas.of_norm_of_sums(widen(x), order)
    return direction * grad[..., None, None]


def _gram(a: Tensor, center: bool) -> Tensor:
    product: Tensor = _matmul.gram_matrix(a, center)
    return product


def _gram_gradient(grad: Tensor, a: Tensor, center: bool) -> Tensor:
    a, grad = widen(a), widen(grad)
    return (a - a.mean(0) if center else a) @ (grad + grad.mH)


_svd_operator = define(_decompose, _svd_shapes, _svd_gradient, keeps_results=True)
_values_operator = define(_values, lambda x, _: _empty(x, _short_side(x), dtype=real_type(x)))
_polar_operator = define(_polar, _polar_shapes, _polar_gradient, keeps_results=True)
_fused_polar_gradient_operator = define(
    _fused_polar_gradient, lambda x, *_: _empty(x, *x.shape[-2:])
)
_pinv_operator = define(_pinv, lambda x, *_: _empty(x, x.shape[-1], x.shape[-2]), _pinv_gradient)
_rank_operator = define(_rank, lambda x, *_: _empty(x, dtype=torch.int64))
_norm_operator = define(
    _norm, lambda x, _: _empty(x, dtype=real_type(x)), _norm_gradient, keeps_results=True
)
_gram_operator = define(_gram, lambda a, _: _empty(a, a.shape[-1], a.shape[-1]), _gram_gradient)


def svd(x: Tensor, full_matrices: bool, check_finite: int) -> Any:
    check_operand(x, "x")
    return _svd_operator(x, full_matrices, int(check_finite))


def svdvals(x: Tensor, check_finite: bool) -> Any:
    if x.requires_grad and torch.is_grad_enabled():
        return svd(x, False, check_finite)[1]
    check_operand(x, "x")
    return _values_operator(x, check_finite)


def polar(x: Tensor, left: bool, proper: bool, check_finite: bool) -> Any:
    check_operand(x, "x")
    return _polar_operator(x, left, proper, check_finite)


def _tolerances(rtol: Any) -> tuple[Tensor | None, float | None]:
    if rtol is None or isinstance(rtol, int | float):
        return None, None if rtol is None else float(rtol)
    return torch.as_tensor(rtol).detach(), None


def pinv(x: Tensor, rtol: Any) -> Any:
    check_operand(x, "x")
    return _pinv_operator(x, *_tolerances(rtol))


def matrix_rank(x: Tensor, rtol: Any) -> Any:
    check_operand(x, "x")
    return _rank_operator(x.detach(), *_tolerances(rtol))


def matrix_norm(x: Tensor, order: str, keepdims: bool) -> Any:
    check_operand(x, "x")
    norms = _norm_operator(x, order)
    return norms[..., None, None] if keepdims else norms


def gram(a: Tensor, center: bool) -> Any:
    check_operand(a, "a")
    return _gram_operator(a, center)
