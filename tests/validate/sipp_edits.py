"""Rewrites SIPp's files: as other versions and options write them, and as a dishonest harness would."""

import lzma
from datetime import UTC, datetime, timedelta, timezone

STAMPS = ("StartTime", "LastResetTime", "CurrentTime")


def read_rows(path):
    text = lzma.decompress(path.read_bytes()).decode() if path.suffix == ".xz" else path.read_text()
    names, *rows = (line.split(";") for line in text.splitlines())
    return [dict(zip(names, row, strict=True)) for row in rows]


def copy_runs(source, target, *edits, delimiter=";", anonymous=False):
    """Gives `validate`'s keywords. Anonymous names show neither the process nor the pairs."""
    files = {"sipp_stat": [], "sipp_rtt": []}
    target.mkdir(parents=True, exist_ok=True)
    for keyword, pattern in (("sipp_stat", "run*/*_.csv*"), ("sipp_rtt", "run*/*_rtt.csv*")):
        for number, path in enumerate(sorted(source.glob(pattern))):
            rows = read_rows(path)
            for edit in edits:
                rows = edit(rows) or rows
            copy = target / (f"{keyword}-{number}.csv" if anonymous else path.name.removesuffix(".xz"))
            copy.write_text("".join(delimiter.join(row) + "\n" for row in [rows[0], *map(dict.values, rows)]))
            files[keyword].append(copy)
    return files


def _statistics(rows):
    return rows if "StartTime" in rows[0] else []


def hide_failures(rows):
    for row in _statistics(rows):
        for period in ("(P)", "(C)"):
            row[f"SuccessfulCall{period}"] = str(
                int(row[f"SuccessfulCall{period}"]) + int(row[f"FailedCall{period}"])
            )
        row.update({name: "0" for name in row if name.startswith("Failed")})


def inflate_attempts(rows):
    """Keeps the file consistent with itself, so that only the wire can tell."""
    for row in _statistics(rows):
        extra = round(0.02 * int(row["OutgoingCall(C)"]))
        for name in ("OutgoingCall(C)", "TotalCallCreated", "SuccessfulCall(C)"):
            row[name] = str(int(row[name]) + extra)


def halve_delays(rows):
    for row in rows:
        for name, text in row.items():
            if name == "response_time_ms":
                row[name] = str(float(text) / 2)
            elif name.startswith("ResponseTime") and text.count(":") == 3:
                hours, minutes, seconds, micros = map(int, text.split(":"))
                half = timedelta(hours=hours, minutes=minutes, seconds=seconds, microseconds=micros) / 2
                row[name] = f"{datetime.min + half:%H:%M:%S:%f}"


def keep_first_and_last_rows(rows):
    """As with SIPp's default of one row a minute."""
    return [rows[0], rows[-1]] if _statistics(rows) else rows


def with_tabs(moment):
    return f"{moment:%Y-%m-%d\t%H:%M:%S.%f}\t{moment.timestamp():.6f}"


def local_time(moment):
    return f"{moment.astimezone(timezone(timedelta(hours=-7))):%Y-%m-%d %H:%M:%S.%f}"


def rfc3339(moment):
    return moment.astimezone(timezone(timedelta(hours=5, minutes=30))).isoformat(timespec="microseconds")


def restamp(seconds=0, form=with_tabs):
    def edit(rows):
        for row in _statistics(rows):
            for name in STAMPS:
                row[name] = form(datetime.fromtimestamp(float(row[name].split("\t")[2]) + seconds, UTC))

    return edit


def differences(validation):
    return [check for check in validation.summary["checks"] if check["verdict"] == "differs"]
