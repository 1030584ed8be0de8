"""Reads the expected values that come with reference captures."""


def _at(summary, path):
    value = summary
    for key in path.split("."):
        if key == "#":
            return len(value)
        if isinstance(value, list):
            value = value[int(key)] if int(key) < len(value) else None
        elif value is not None:
            value = value.get(key)
    return value


def _meets(value, wanted):
    match wanted:
        case {"not": other}:
            return not _meets(value, other)
        case {"any": options}:
            return any(_meets(value, option) for option in options)
        case [int() | float() as low, int() | float() as high]:
            return isinstance(value, int | float) and low <= value <= high
    return value == wanted


def shortfalls(summary, right):
    """`right` maps dotted paths to values or ranges, and lists the warnings that must and must not be
    there."""
    codes = {warning["code"] for warning in summary["warnings"]}
    paths = {path: wanted for path, wanted in right.items() if path not in ("warnings", "no_warnings")}
    return [
        *(
            (path, _at(summary, path), wanted)
            for path, wanted in paths.items()
            if not _meets(_at(summary, path), wanted)
        ),
        *(f"no warning {code}" for code in right.get("warnings", []) if code not in codes),
        *(f"false warning {code}" for code in right.get("no_warnings", []) if code in codes),
    ]
