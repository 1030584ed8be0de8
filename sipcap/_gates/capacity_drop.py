"""`--max-drop`: whether a group of runs kept the baseline's capacity."""

from dataclasses import dataclass
from statistics import fmean

from sipcap._gates.gate import Gate, failed, passed, unchecked
from sipcap._present import words

# Loads are measured, so a drop from 40 to 36 may read as 10.1%.
_SLACK_PCT = 0.5


@dataclass(frozen=True)
class Bounds:
    """One run's capacity: it reached `held`, and not `broke`."""

    held: float
    broke: float | None


@dataclass(frozen=True)
class Side:
    name: str
    runs: list[Bounds]

    @property
    def held(self) -> float:
        return fmean(run.held for run in self.runs)

    @property
    def broke(self) -> float | None:
        known = [run.broke for run in self.runs if run.broke is not None]
        return fmean(known) if len(known) == len(self.runs) else None

    def describe(self, verb: str, unit: str) -> str:
        low, high = (words.load(pick(run.held for run in self.runs)) for pick in (min, max))
        if low != high:
            return f"{self.name} {verb} {low} to {high} {unit} in {len(self.runs)} runs"
        return f"{self.name} {verb} {low} {unit}" if self.held else f"{self.name} {verb} no load"


def drop_gate(
    name: str, new: Side, old: Side, max_drop: float, unit: str, significant: bool, verb: str = "held"
) -> Gate:
    """`significant` is whether a test of the repeats tells the two sides apart."""
    share = 1 - (max_drop + _SLACK_PCT) / 100
    facts = f"{new.describe(verb, unit)}, and {old.describe(verb, unit)}"
    drop = 100 * (1 - new.held / old.held) if old.held else 0
    averaged = " on average" * (len(new.runs) + len(old.runs) > 2)
    change = f"That is {drop:.3g}% less{averaged}, and {max_drop:g}% is allowed"
    if new.held < share * old.held:
        lacking = [run for run in new.runs if run.held < share * old.held]
        best = max(run.held for run in old.runs)
        if all(run.broke is None or run.broke > best for run in lacking):
            wanted = f"{words.load(old.held * (1 - max_drop / 100))} {unit}"
            return unchecked(name, f"{facts}, but no step shows whether {new.name} can reach {wanted}")
        # Only the baseline's scatter is noise. An erratic new build must not excuse itself.
        if significant or old.broke is None or new.held < min(run.held for run in old.runs):
            return failed(name, f"{facts}. {change}.")
        return passed(name, f"{facts}. {change}, but the baseline's own runs differ by as much.")
    if old.broke is None:
        return unchecked(
            name,
            f"{old.name} never gave out, so its capacity is not known. Test it at higher loads, "
            "or use `sipcap analyze --require`",
        )
    if not old.held and new.held < share * old.broke:
        return unchecked(name, f"{old.name} failed at its lowest load, so its capacity is not known")
    result = f"{facts}. {change if drop > _SLACK_PCT else 'That is no drop'}."
    if (hidden := 100 * (1 - new.held / old.broke)) > max_drop + _SLACK_PCT:
        result += f" A drop of up to {hidden:.0f}% could hide between the loads tested."
    return passed(name, result)
