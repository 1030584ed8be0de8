"""Compares the summary of an analysis with the truth."""


def capacity_faults(truth, summary):
    """The names of what is wrong in the steps and the capacity."""
    capacity = summary["capacity"]
    checks = {
        "steps": truth.ramp or len(summary["steps"]) == len(truth.steps),
        "axis": capacity["axis"] == truth.axis,
        "status": capacity["status"] == truth.status,
        "load": _within(capacity["load"], truth.load_range),
        "next_load": not truth.next_load or _within(capacity["next_load"], truth.next_load_range),
    }
    return [name for name, right in checks.items() if not right]


def explanation_faults(truth, summary):
    missing = truth.warnings - {warning["code"] for warning in summary["warnings"]}
    faults = [f"no {code} warning" for code in sorted(missing)]
    if summary["capacity"]["attributed_to"] != truth.attributed_to:
        faults.append("attributed_to")
    return faults


def describe_truth(truth):
    return _describe(vars(truth), [step.load for step in truth.steps])


def describe_answer(summary):
    capacity = summary["capacity"]
    return f"{_describe(capacity, [step['load'] for step in summary['steps']])}, by {capacity['limited_by']}"


def _describe(verdict, loads):
    bracket = f"{_figure(verdict['load'])}/{_figure(verdict['next_load'])} {verdict['axis']}"
    steps = " ".join(map(_figure, loads))
    return f"{verdict['status']} {bracket}, blames {verdict['attributed_to']}, {len(loads)} steps ({steps})"


def _figure(load):
    return "none" if load is None else f"{load:.1f}"


def _within(load, bounds):
    if load is None or bounds is None:
        return load is None and bounds is None
    return bounds[0] <= load <= bounds[1]
