"""Reads a capture in given parts, and sets the result beside that of one pass."""

from dataclasses import replace

import polars as pl
from polars.testing import assert_frame_equal

import sipcap
from sipcap._attempts.groundwork import groundwork_of
from sipcap._attempts.hops import count_hops
from sipcap._options import Judging
from sipcap._parts.plan import Layout, OnePassNeeded
from sipcap._parts.splitting import read_parts
from sipcap._parts.workers import on_threads
from sipcap._run import Run


def whole(capture):
    return sipcap.analyze(capture, jobs=1, messages=True, headers=["From"])


def in_parts(run, cuts, lead_in):
    """The facts of the same capture, or else why it cannot be split so. Sizes are shares of its bytes."""
    reading = replace(run._facts.reading, clock_offsets_ns=[], copy_lag_ns=None)
    try:
        layout = Layout(reading.paths)
        parts = layout.parts([int(cut * layout.size) for cut in cuts], int(lead_in * layout.size))
        return read_parts(reading, parts, on_threads)
    except OnePassNeeded as need:
        return need.reason


def assert_same_facts(facts, run):
    assert facts.totals == run._facts.totals
    assert facts.tables.keys() == run._facts.tables.keys()
    for name, rows in facts.tables.items():
        split, one_pass = (one.sort(pl.all()).collect() for one in (rows, run._facts.tables[name]))
        assert_frame_equal(split, one_pass, check_exact=True)
    of_parts, of_whole = facts.groundwork, groundwork_of(replace(facts, groundwork=None))
    assert_frame_equal(of_parts.judged_calls, of_whole.judged_calls, check_exact=True)
    hops = (count_hops(facts, one.hop_tally) for one in (of_parts, of_whole))
    assert_frame_equal(*hops)


def assert_same_result(split, run):
    if not isinstance(split, Run):
        split = Run._judge(split, Judging())
    assert split.summary == run.summary
    for name in run._result.tables:
        assert_frame_equal(split.scan(name).collect(), run.scan(name).collect(), check_exact=True)
