"""What can be found about a step, and the one test of evidence."""

from dataclasses import dataclass
from enum import StrEnum, auto
from typing import NamedTuple

from sipcap._load.plan import Step
from sipcap._measures.intervals import chance_of_at_least
from sipcap._measures.names import OF_MEDIA, Criterion, Party
from sipcap._tuning import ERROR_RATE

# The delays in which a queue shows from the start of an attempt.
QUEUEING = (Criterion.SRD, Criterion.RRD, Criterion.REQUEST_DELAY, Criterion.HANDSHAKE)
SLOWNESS = {*QUEUEING, Criterion.SDD, Criterion.BACKLOG}


class Judgement(StrEnum):
    PASSED = auto()
    FAILED = auto()
    UNSURE = auto()
    NOT_JUDGED = auto()


GRAVITY = (Judgement.PASSED, Judgement.UNSURE, Judgement.NOT_JUDGED, Judgement.FAILED)


THE_DUTS = (Party.DUT, Party.UNKNOWN)


class Cause(StrEnum):
    OVER_LIMIT = auto()
    LEAP = auto()
    REFUSALS = auto()
    EARLY_HANG_UPS = auto()
    GROWTH = auto()
    LOST_BEFORE_DUT = auto()
    SILENT_CALLS = auto()
    CEILING = auto()
    # Over the limit at every load, by a callee's or generator's own script.
    SCRIPTED = auto()
    # Why a step is neither passed nor failed.
    TOO_SMALL = auto()
    ENDED_EARLY = auto()
    CAPTURE_LOSS = auto()
    UNREPEATED = auto()
    UNEXPLAINED_PAUSES = auto()
    REFUSALS_AT_ONE_LOAD = auto()
    INCIDENT = auto()
    INHERITED_BACKLOG = auto()
    RAMP_LAG = auto()
    SATURATED = auto()
    ENCRYPTED = auto()


HARM = (Cause.OVER_LIMIT, Cause.LEAP, Cause.LOST_BEFORE_DUT, Cause.SILENT_CALLS)


@dataclass(frozen=True)
class Share:
    """So many bad samples of so many, of which the share `allowed` may be bad."""

    count: int
    total: int
    allowed: float


class Finding(NamedTuple):
    """`value` is the step's figure, and `reference` what it was set against: a limit or the unloaded DUT."""

    criterion: Criterion
    judgement: Judgement
    cause: Cause = Cause.OVER_LIMIT
    party: Party | None = None
    share: Share | None = None
    value: float = 0.0
    reference: float = 0.0
    figure: str | None = None

    @property
    def name(self) -> str:
        return self.figure or self.criterion.value


class Trial(NamedTuple):
    """A step and its judgement. `doubt` says why it is not simply the worst of its findings."""

    step: Step
    judgement: Judgement
    findings: tuple[Finding, ...] = ()
    doubt: Cause | None = None

    @property
    def failures(self) -> list[Finding]:
        """The DUT's own come first."""
        failed = self.judgement is Judgement.FAILED
        own = [one for one in self.findings if failed and one.judgement is Judgement.FAILED]
        return sorted(own, key=lambda one: one.party not in THE_DUTS)

    @property
    def slow(self) -> bool:
        return any(one.criterion in SLOWNESS for one in self.failures)

    @property
    def troubled_media(self) -> bool:
        bad = (one for one in self.findings if one.judgement is not Judgement.PASSED and one.cause in HARM)
        return any(one.name.startswith(OF_MEDIA) for one in bad)

    @property
    def party(self) -> Party | None:
        """Who made it fail. The DUT is not excused by another's failing beside it."""
        parties = [one.party for one in self.failures]
        return next((party for party in (*THE_DUTS, *parties) if party in parties), None)


def worst(judgements: list[Judgement]) -> Judgement:
    return max(judgements, key=GRAVITY.index, default=Judgement.PASSED)


def judge_share(share: Share) -> Judgement:
    """Failed when its whole interval is past what is allowed, and passed when its figure is within it.

    A percentile is a share too: p95 is over a limit when 5% of the samples are.
    """
    if share.count <= share.allowed * share.total * (1 + 1e-9):
        return Judgement.PASSED
    by_chance = chance_of_at_least(min(share.count, share.total), share.total, share.allowed)
    return Judgement.FAILED if by_chance < ERROR_RATE else Judgement.UNSURE
