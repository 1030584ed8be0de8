import json
import lzma
import subprocess
import sys

import pytest
import sipp_edits as edits

import sipcap


def command(*arguments):
    line = [sys.executable, "-m", "sipcap", "validate", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True)


@pytest.fixture
def capture(samples):
    return samples / "proxy_steps.pcap.xz"


@pytest.fixture
def stats(samples):
    return sorted(samples.glob("proxy_steps.sipp/*/*_.csv"))


@pytest.mark.slow
def test_a_pattern_that_the_shell_expanded_gives_the_librarys_result(capture, stats, sample):
    done = command(capture, "--json", "--sipp-stat", *stats)
    assert done.returncode == 0
    assert json.loads(done.stdout) == sipcap.validate(sample("proxy_steps")[0], sipp_stat=stats).summary


@pytest.mark.slow
def test_a_difference_is_printed_and_exits_with_1(sample, tmp_path):
    run, folder = sample("proxy_steps")
    run.save(tmp_path / "result")
    edits.copy_runs(folder, tmp_path, edits.hide_failures)
    done = command(tmp_path / "result", "--sipp-stat", tmp_path / "*.csv")
    assert done.returncode == 1
    assert ["7", "sipp_stat", "failed", "0", "22", "differs"] in map(str.split, done.stdout.splitlines())


@pytest.mark.slow
def test_wrong_usage_exits_with_2(capture, tmp_path):
    (tmp_path / "report.csv").write_text("load,attempts\n6,60\n")
    for arguments, advice in (([], "--sipp-stat"), ([tmp_path / "report.csv"], "--claims")):
        done = command(capture, *arguments)
        assert (done.returncode, done.stdout) == (2, "")
        assert advice in done.stderr


@pytest.mark.slow
def test_compressed_and_joined_files(sample, stats, tmp_path):
    (tmp_path / "all.csv.xz").write_bytes(lzma.compress(b"".join(path.read_bytes() for path in stats)))
    joined, apart = (
        sipcap.validate(sample("proxy_steps")[0], sipp_stat=given)
        for given in (tmp_path / "all.csv.xz", stats)
    )
    assert joined.checks.drop("file").equals(apart.checks.drop("file"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: "Date_ms;response_time_ms;rtd_no\n", "Give it as --sipp-rtt"),
        (lambda text: text.split("\n")[0] + "\n", "no rows"),
        (lambda text: text.replace("FailedCall(C)", "Other"), r"no FailedCall\(C\) column"),
        (lambda text: text.replace(";60;60;", ";60;sixty;"), r"line \d+: .*'sixty'"),
        (lambda text: text.replace("\n2", "\n#REF!2", 1), "line 2: StartTime"),
        (lambda text: text.replace(";60;60;", ";60;"), r"line \d+: a cell is missing"),
    ],
)
def test_a_damaged_file_is_named_with_the_cause(capture, stats, tmp_path, change, message):
    (tmp_path / "stat.csv").write_text(change(stats[0].read_text()))
    with pytest.raises(sipcap.SipcapError, match=f"stat.csv.*{message}"):
        sipcap.validate(capture, sipp_stat=tmp_path / "stat.csv")


def test_nothing_passes_on_no_evidence(sample, tmp_path):
    (tmp_path / "rtt.csv").write_text("Date_ms;response_time_ms;rtd_no\n")
    with pytest.raises(sipcap.SipcapError, match="no samples"):
        sipcap.validate(sample("proxy_steps")[0], sipp_rtt=tmp_path / "rtt.csv")
    with pytest.raises(sipcap.SipcapError, match="matches no file"):
        sipcap.validate(sample("proxy_steps")[0], sipp_stat=tmp_path / "run*/*.csv")


def test_a_timers_name_stays_text_in_a_notebook(sample, tmp_path):
    run, folder = sample("proxy_steps")
    (path,) = folder.glob("run01/*rtt.csv")
    (tmp_path / path.name).write_text(path.read_text().replace("srd", "<i>srd"))
    page = sipcap.validate(run, sipp_rtt=tmp_path / path.name)._repr_html_()
    assert "timer &lt;i&gt;srd" in page
    assert "<i>" not in page
