"""Traffic that fills every table, and ways to compare results."""

from builder import CALLER, DUT, Leg, audio, sdp
from polars.testing import assert_frame_equal

TABLES = ["calls", "legs", "registrations", "transactions", "streams", "timeline", "steps", "messages"]
FORMATS = ["parquet", "csv"]


def mixed_traffic():
    """The first call ends last, so rows in time order are not rows in order of completion."""
    near, far = CALLER.at(4000), DUT.at(6000)
    long = Leg("long", offer=sdp(near), answer=sdp(far)).play(
        "INVITE 0, 180 100, 200 200, BYE 90000, 200 90010"
    )
    return [
        *long,
        *long.onward(),
        *audio(300, near, far, 100),
        *audio(400, far, near, 20),
        *Leg("busy", start=1000, callee="2002").play("INVITE 0, 486 50"),
        *Leg("unheard", start=2000, caller="1003").play("REGISTER 0, again 500"),
        *Leg("registered", start=3000, caller="1004").play("REGISTER 0, 401 10, REGISTER 20, 200 30"),
    ]


def assert_same(run, other):
    assert run.summary == other.summary
    for name in TABLES if run.summary["settings"]["messages"] else TABLES[:-1]:
        assert_frame_equal(getattr(run, name), getattr(other, name), check_exact=True)


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }
