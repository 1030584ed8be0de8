"""Where load falls, a step can be bad only because the DUT is still working off the last one."""

from sipcap._verdict.criteria import Finding, Findings
from sipcap._verdict.measures import Measures

# An overloaded step that got less than this share of its attempts done was building a queue.
_KEPT_UP = 0.85
_INHERITED = "it was still working off a higher load"


def discount_backlog(findings: Findings, in_time_order: list[Measures]) -> dict[int, bool]:
    """Gives the bad steps that began under a backlog, and whether it explains them. Those findings change."""

    def failures(one: Measures) -> dict[str, Finding]:
        own = {name: found[one.step.number] for name, found in findings.items() if one.step.number in found}
        return {name: finding for name, finding in own.items() if finding.passed is False}

    def queued(one: Measures) -> bool:
        return bool(failures(one).keys() & {"srd", "rrd"} or (failures(one) and one.load["timed_out"]))

    _doubt_start_of_falling_ramp(findings, [(one, bool(failures(one))) for one in in_time_order])
    suspects: list[tuple[Measures, Measures]] = []
    origin, backlog_ends = None, 0
    for one in in_time_order:
        if not queued(one):
            origin = None
        elif origin and backlog_ends > one.step.start and one.step.pressure < origin.step.pressure:
            suspects.append((one, origin))
        else:
            origin, backlog_ends = one, 0
        backlog_ends = max(backlog_ends, one.load.get("settled", 0))

    cleanly_held = max((one.step.pressure for one in in_time_order if not failures(one)), default=0)
    lowest = min(in_time_order, key=lambda one: one.step.pressure, default=None)
    never_recovered = any(
        one is lowest
        and origin.goodput < _KEPT_UP * origin.step.rate
        and not all(f.recovered for f in failures(one).values())
        for one, origin in suspects
    )
    inherited = {one.step.number: False for one, _ in suspects}
    for one, origin in suspects:
        # The DUT did more than this even while it was overloaded.
        outdone = one.step.rate < origin.goodput < _KEPT_UP * origin.step.rate
        own = failures(one)
        recovered = all(finding.recovered for finding in own.values()) and not one.step.ramp
        draining = any(finding.draining or finding.recovered for finding in own.values())
        if (
            draining
            or outdone
            or never_recovered
            or one.step.ramp
            or one.step.pressure <= 1.01 * cleanly_held
        ):
            inherited[one.step.number] = True
            for name in own:
                findings[name][one.step.number] = Finding(True if recovered else None, _INHERITED)
    return inherited


def _doubt_start_of_falling_ramp(findings: Findings, steps: list[tuple[Measures, bool]]) -> None:
    """Its first slices pass only because the queue has not built up yet."""
    failing = [one.step for one, failed in steps if failed and one.step.ramp]
    if len(failing) < 3:
        return
    for one, failed in steps:
        later = [
            step for step in failing if step.number > one.step.number and step.pressure < one.step.pressure
        ]
        if one.step.ramp and not failed and len(later) >= 3:
            for found in findings.values():
                found[one.step.number] = Finding(None, "lower loads failed just after it")
