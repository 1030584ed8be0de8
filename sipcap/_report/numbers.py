"""Numbers as the report's tables show them."""


def number(value: float | None) -> str:
    """Counts whole, and measurements to three figures or more."""
    if value is None:
        return "\N{EN DASH}"
    if isinstance(value, int) or value >= 99.95 or value == 0:
        return f"{value:,.0f}"
    return f"{value:.1f}" if value >= 9.995 else f"{value:.2f}" if value >= 0.01 else f"{value:.2g}"


def share(percent: float | None) -> str:
    """Only all is 100%, and only none is 0%."""
    if percent is None:
        return number(None)
    digits = next((n for n in range(2, 7) if round(percent, n) not in (0, 100)), 0)
    return f"{percent:.{digits}f}%"
