"""A harness's log of calls against the wire, step by step."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from sipcap._inputs.call_log import DELAY_COLUMNS, CallLog
from sipcap._validate import log_alignment
from sipcap._validate.checks import AGREES, DIFFERS, NOT_CHECKABLE, Check, Finding, Report, judge, same_count
from sipcap._validate.counts import check_outcome, inexcusable_endings
from sipcap._validate.delays import CLAIMED_SPANS, WHOLE_CALL, Span, check_delay, samples_of, statistic_of
from sipcap._validate.wire import CLEAN, Wire

_METHODS = r"(?i)(?:^|[^a-z])(INVITE|ACK|BYE|CANCEL|REGISTER|OPTIONS|MESSAGE|SUBSCRIBE|PUBLISH)(?:$|[^a-z])"
# With fewer samples the 95th percentile is one call's.
_SAMPLES_FOR_P95 = 100
_SOURCE = "claims"


def check_call_log(log: CallLog, file: str, wire: Wire) -> Report:
    rows, other_labels = _of_the_load(_frame(log, wire), wire)
    units = _units(rows.height, wire)
    unread = list(log.table.unread_columns)
    if "call_id" in rows.columns and (
        rows["call_id"].is_in(units["call_id"].implode()).any() or "start" not in rows.columns
    ):
        placed = log_alignment.by_call_id(rows, units)
        unread += ["start"] * ("start" in rows.columns)
    else:
        placed = log_alignment.by_time(rows, units, wire)
        unread += ["call_id"] * ("call_id" in rows.columns)
    rows, inexcusable = placed.rows, inexcusable_endings(wire)
    checks = [Check(_SOURCE, file, None, finding) for finding in _strays(rows)]
    rows = rows.drop_nulls("wire_start")
    spans = {name: _span(name, rows, units, wire) for name in DELAY_COLUMNS if name in rows.columns}
    for (step,), own in rows.sort("step").group_by("step", maintain_order=True):
        theirs = units.filter(pl.col("step").eq_missing(step))
        findings = [
            judge("attempts", own.height, theirs.height, same_count),
            check_outcome("successful", own.filter("success").height, theirs, inexcusable),
            check_outcome("failed", own.filter(success=False).height, theirs, inexcusable),
            *_false_successes(own, theirs, inexcusable),
            *_statuses(own, theirs),
            *(one for name, span in spans.items() for one in _delays(name, span, own, theirs, wire)),
        ]
        checks += [Check(_SOURCE, file, step, finding) for finding in findings]
    return Report(
        checks,
        placed.notes,
        columns=unread,
        steps=[step["step"] for step in wire.steps if step["step"] not in set(rows["step"].unique())],
        lines=log.table.unread_lines,
        labels=other_labels,
    )


def _frame(log: CallLog, wire: Wire) -> pl.DataFrame:
    columns = [pl.Series("success", log.successes())]
    columns += [pl.Series(name, log.texts(name), pl.String) for name in ("call_id", "label") if log.has(name)]
    columns += [pl.Series(name, log.numbers(name), pl.Float64) for name in DELAY_COLUMNS if log.has(name)]
    if log.has("start"):
        columns.append(pl.Series("start", log.starts(wire.first_time), pl.Float64))
    if log.has("status"):
        columns.append(pl.Series("status", log.statuses(), pl.Int64))
    return pl.DataFrame(columns)


def _of_the_load(rows: pl.DataFrame, wire: Wire) -> tuple[pl.DataFrame, list[str]]:
    """A test plan may log each request of a call under its own label. Also gives the labels left out."""
    if "label" not in rows.columns or rows["label"].n_unique() == 1:
        return rows, []
    rows, load = rows.with_columns(pl.col("label").fill_null("")), wire.load_of(wire.scripts)
    tested = wire.load_of(wire.attempts)["method"].mode().implode()
    chosen = pl.col("label").str.extract(_METHODS).str.to_uppercase().is_in(tested).fill_null(False)
    if rows.filter(chosen).is_empty():
        sizes = rows.group_by("label", maintain_order=True).len().rows()
        label, size = min(sizes, key=lambda pair: abs(pair[1] - load.height))
        chosen = pl.lit(abs(rows.height - load.height) <= abs(size - load.height)) | (
            pl.col("label") == label
        )
    return rows.filter(chosen), rows.filter(~chosen)["label"].unique(maintain_order=True).to_list()


def _units(count: int, wire: Wire) -> pl.DataFrame:
    """A client that refreshes is one row to some harnesses and several to others."""
    scripts = wire.load_of(wire.scripts)
    options = [scripts] if wire.kind == "calls" else [wire.load_of(wire.attempts), scripts]
    return min(options, key=lambda units: abs(units.height - count))


def _strays(rows: pl.DataFrame) -> Iterator[Finding]:
    captured = pl.col("captured") if "captured" in rows.columns else pl.lit(True)
    strays = rows.filter(pl.col("wire_start").is_null())
    if outside := strays.filter(~captured).height:
        yield Finding(
            "attempts", outside, None, NOT_CHECKABLE, "these rows are from before or after the capture"
        )
    if absent := strays.filter(captured).height:
        how = "at their time" if "captured" in rows.columns else "with their Call-ID"
        yield Finding("attempts", absent, 0, DIFFERS, f"the capture has no attempt for these rows {how}")


def _false_successes(
    own: pl.DataFrame, theirs: pl.DataFrame, inexcusable: dict[str, str]
) -> Iterator[Finding]:
    """Right totals can hide wrong rows. Only a Call-ID ties a row to its call firmly enough to tell."""
    if "turn" not in own.columns:
        return
    endings = theirs.select("call_id", "ending", wire_start="start")
    successes = own.filter("success").join(endings, on=["call_id", "wire_start"], maintain_order="left")
    false = successes.filter(pl.col("ending").is_in(list(inexcusable)))
    reason = None
    if false.height:
        example = f"{false['call_id'][0]} ({false['ending'][0]})"
        reason = f"calls logged as successes failed on the wire, such as {example}"
    yield Finding(
        "successful_call_ids",
        successes.height,
        successes.height - false.height,
        DIFFERS if reason else AGREES,
        reason,
    )


def _statuses(own: pl.DataFrame, theirs: pl.DataFrame) -> Iterator[Finding]:
    if "status" not in own.columns:
        return
    for status, count in own.group_by("status").len().sort("status", nulls_last=True).rows():
        if status is None:
            timeouts = theirs.filter("timed_out").height
            if same_count(count, timeouts):
                yield Finding("status_none", count, timeouts, AGREES)
            else:
                yield Finding("status_none", count, None, NOT_CHECKABLE, "these rows have no SIP status code")
            continue
        final, ending = (pl.col("final_status") == status).fill_null(False), pl.col("ending")
        others = [
            (final | (ending == f"BYE {status}"), "with the responses to BYEs"),
            (final & (ending == CLEAN), "without the calls that went wrong later"),
        ]
        if status == 408:
            silent = ending.str.ends_with(" timeout")
            others.append((final | pl.col("timed_out"), "with the attempts that got no final response"))
            others.append((final | silent | (ending == "BYE 408"), "with every request that timed out"))
        counted = [(theirs.filter(test).height, how) for test, how in others]
        yield judge(f"status_{status}", count, theirs.filter(final).height, same_count, counted)


def _attempts(units: pl.DataFrame, wire: Wire) -> pl.DataFrame:
    return wire.attempts.join(units.select("script"), on="script", how="semi")


def _span(name: str, rows: pl.DataFrame, units: pl.DataFrame, wire: Wire) -> Span:
    """`elapsed` does not say what it times. One span serves all steps, so that none can pick its own."""
    if name != "elapsed_ms":
        return CLAIMED_SPANS[name.removesuffix("_ms")]
    good = rows.filter("success")
    attempts = _attempts(units.join(good, on="step", how="semi", nulls_equal=True), wire)
    claimed = good.select(pl.median(name)).item() or 0

    def miss(span: Span) -> float:
        measured = samples_of(span, attempts, None)[0][0].select(pl.median("ms")).item()
        return float("inf") if measured is None else abs(measured - claimed)

    return min([*CLAIMED_SPANS.values(), WHOLE_CALL], key=miss)


def _delays(name: str, span: Span, own: pl.DataFrame, theirs: pl.DataFrame, wire: Wire) -> Iterator[Finding]:
    claimed = own.filter("success").select(ms=name).drop_nulls()
    attempts = _attempts(theirs, wire)
    samples = samples_of(span, attempts, None)
    clean = _attempts(theirs.filter(ending=CLEAN), wire)
    samples.append((samples_of(span, clean, None)[0][0], "without the calls that went wrong later"))
    for statistic in ["mean"] * (claimed.height > 0) + ["p95"] * (claimed.height >= _SAMPLES_FOR_P95):
        finding = check_delay(span, statistic, statistic_of(claimed, statistic) or 0, samples)
        timed = f"{name.removesuffix('_ms')} was read as {span.words}, over the rows that succeeded"
        yield replace(finding, reason="; ".join(filter(None, [finding.reason, timed])))
