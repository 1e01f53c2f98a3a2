"""Numbers as the terminal, the tables and the report all print them."""

import numpy as np

NONE = "–"


def number(value: float | None, decimals: int = 3, *, signed: bool = False) -> str:
    if value is None:
        return NONE
    return f"{value:{'+' if signed else ''}z.{decimals}f}".replace("-", "−")


def mean_and_deviation(values: np.ndarray, decimals: int) -> str:
    if len(values) < 2:
        return number(values[0] if len(values) else None, decimals)
    return f"{number(values.mean(), decimals)} ± {number(values.std(ddof=1), decimals)}"


def interval(low: float | None, high: float | None, decimals: int = 3) -> str:
    if low is None:
        return NONE
    return f"{number(low, decimals, signed=True)} to {number(high, decimals, signed=True)}"


def probability(p: float | None) -> str:
    return "< 0.001" if p is not None and p < 0.001 else number(p)


def mean_count(value: float) -> str:
    return f"{value:,.1f}".removesuffix(".0")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def setting(value: object) -> str:
    """A setting's value, short enough for a cell or an axis."""
    if isinstance(value, float):
        return f"{value:.4g}"
    if isinstance(value, list | tuple):
        return ", ".join(map(setting, value))
    return NONE if value is None else str(value)
