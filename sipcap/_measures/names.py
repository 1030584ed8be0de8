"""What is measured, and whose part it is."""

from enum import StrEnum, auto


class Criterion(StrEnum):
    FAILURES = auto()
    HANDSHAKE = auto()
    SRD = auto()
    RRD = auto()
    REQUEST_DELAY = auto()
    SDD = auto()
    BACKLOG = auto()
    MAX_DELTA = auto()
    JITTER = auto()
    LOSS = auto()
    CPU = auto()
    BURST_TIMEOUTS = auto()
    RETRANSMISSIONS = auto()
    FIRST_RESPONSE = auto()
    # Any other figure that the user gave a limit.
    FIGURE = auto()


class Party(StrEnum):
    DUT = auto()
    CALLEE = auto()
    GENERATOR = auto()
    CAPTURE = auto()
    # The DUT, or something behind it that the capture does not show.
    UNKNOWN = auto()


PARTIES = (Party.DUT, Party.CALLEE, Party.GENERATOR)

MEDIA_CRITERIA = {Criterion.LOSS, Criterion.MAX_DELTA, Criterion.JITTER}
# How the names of the criteria, and of the other figures, that judge RTP begin.
OF_MEDIA = (*MEDIA_CRITERIA, "mos")
