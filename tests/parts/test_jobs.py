"""--jobs and --scheduler, as a user meets them."""

import gzip
import json
import lzma
import os
import resource
import signal

import pytest
from builder import pcap
from builder.bulk import bulk_frames
from builder.load import call, flat, leg, paced
from builder.running import cli
from splitting import assert_same_result

import sipcap
from sipcap._facts import spool
from sipcap._parts import splitting

slow = pytest.mark.slow


def rotated(save, count, pack=bytes, extra=()):
    frames = bulk_frames([*flat((call(n, start) for n, start, _ in paced([5], 200)), end_ms=0), *extra])
    size = len(frames) // count + 1
    # The names do not sort by time.
    return [save(pack(pcap(frames[n * size : (n + 1) * size])), f"trace{n}") for n in range(count)]


@pytest.fixture
def rounds(monkeypatch):
    """How many parts each try at splitting had."""
    counts, read_parts = [], splitting.read_parts
    monkeypatch.setattr(splitting, "read_parts", lambda *a: counts.append(len(a[1])) or read_parts(*a))
    return counts


@pytest.mark.slow
def test_the_command_prints_the_same_and_nothing_more(staircase):
    one, four = (cli("analyze", staircase, "--json", "--jobs", jobs) for jobs in (1, 4))
    assert (four.returncode, four.stdout, four.stderr) == (0, one.stdout, one.stderr)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_rotated_files_are_read_in_parts(save, rounds, caplog, pack):
    files = rotated(save, 12, pack)
    assert_same_result(sipcap.analyze(files, jobs=4), sipcap.analyze(files, jobs=1))
    assert (rounds, caplog.messages) == ([4], [])


@pytest.mark.slow
def test_a_last_file_that_is_cut_short_is_warned_of_as_in_one_pass(save, rounds):
    files = rotated(save, 3)
    files[-1].write_bytes(files[-1].read_bytes()[:-30])
    assert_same_result(sipcap.analyze(files, jobs=2), sipcap.analyze(files, jobs=1))
    assert rounds == [2]


def test_the_lead_in_grows_until_it_holds_the_longest_call(save, rounds, caplog):
    files = rotated(save, 1, extra=leg(9999, 90_000, "INVITE 0, 200 20, BYE 15000, 200 15005"))
    assert_same_result(sipcap.analyze(files, jobs=4), sipcap.analyze(files, jobs=1))
    assert (rounds, caplog.messages) == ([4, 4], [])


def test_a_call_that_lasts_throughout_means_one_pass_and_a_notice(save, caplog):
    files = rotated(save, 1, extra=leg(9999, 20_000, "INVITE 0, 200 20, BYE 175000, 200 175005"))
    assert_same_result(sipcap.analyze(files, jobs=4), sipcap.analyze(files, jobs=1))
    assert caplog.messages == [
        f"{files[0]} is read in one pass on this machine, because some calls or transactions go on for too "
        "much of the capture."
    ]


def test_parts_that_were_not_asked_for_are_given_up_sooner(save, rounds, monkeypatch, caplog):
    """In 200 s, lead-ins are 6, 18, 54 and 100 s. Beside an eighth, a quarter leaves room for only 25 s."""
    files = rotated(save, 1, extra=leg(9999, 20_000, "INVITE 0, 200 20, BYE 175000, 200 175005"))
    asked = sipcap.analyze(files, jobs=8)
    assert rounds == [8] * 4
    monkeypatch.setattr(splitting, "_best_count", lambda _: 8)
    assert_same_result(sipcap.analyze(files), asked)
    assert rounds[4:] == [8] * 3
    assert ["read in one pass" in message for message in caplog.messages] == [True, True]


@pytest.mark.slow
def test_one_compressed_file_is_read_in_one_pass_and_says_so_only_if_asked(
    staircase, save, monkeypatch, caplog
):
    packed = save(gzip.compress(staircase.read_bytes(), 1))
    monkeypatch.setattr(splitting, "_best_count", lambda _: 8)
    sipcap.analyze(packed)
    assert caplog.messages == []
    assert "a compressed file can be read only from its start" in cli("analyze", packed, "--jobs", 2).stderr


def test_tls_is_read_in_one_pass(samples, save, caplog):
    (capture,) = samples.glob("*tls*.pcap*")
    plain = save(lzma.decompress(capture.read_bytes()) if capture.suffix == ".xz" else capture.read_bytes())
    assert_same_result(sipcap.analyze(plain, jobs=2), sipcap.analyze(plain, jobs=1))
    assert "a TLS connection can be followed only from its handshake" in caplog.text


@pytest.mark.parametrize(
    ("cores", "megabytes", "parts"), [(2, 4096, 1), (32, 100, 1), (32, 640, 10), (8, 4096, 8)]
)
def test_by_default_there_is_a_part_for_each_core_where_that_pays(
    tmp_path, monkeypatch, cores, megabytes, parts
):
    path = tmp_path / "sparse"
    path.touch()
    os.truncate(path, megabytes << 20)
    monkeypatch.setattr(splitting, "usable_cores", lambda: cores)
    assert (
        splitting._best_count(sipcap._options.check_reading([str(path)], *[None] * 4, False, None)) == parts
    )


@pytest.mark.parametrize("jobs", [0, -1, 257, 1.5, "2"])
def test_a_wrong_number_of_jobs(staircase, jobs):
    with pytest.raises(sipcap.SipcapError, match="give a whole number from 1 to 256"):
        sipcap.analyze(staircase, jobs=jobs)


@pytest.mark.parametrize(("content", "cause"), [(None, "no such file"), (b"text" * 99, "is not a pcap")])
def test_bad_input_gets_the_error_of_one_pass_and_no_notice(tmp_path, caplog, content, cause):
    if content:
        (tmp_path / "bad").write_bytes(content)
    with pytest.raises(sipcap.SipcapError, match=f"bad: {cause}"):
        sipcap.analyze(tmp_path / "bad", jobs=2)
    assert caplog.messages == []


def test_a_wrong_filter_is_no_fault_of_a_part(staircase):
    with pytest.raises(sipcap.SipcapError, match=r"^--filter"):
        sipcap.analyze(staircase, jobs=2, filter="port port")


def die_once(cluster, marks):
    """The first worker that takes the last part ends its process."""

    def sabotage():
        from sipcap._parts import workers

        work = workers.work

        def dying(reading, part):
            if part["entry"] and not part["exit"] and (mark := next(marks.iterdir(), None)):
                mark.unlink()
                os._exit(1)
            return work(reading, part)

        workers.work = dying

    marks.mkdir()
    (marks / "one").touch()
    cluster.client.run(sabotage)


@slow
def test_a_cluster_gives_the_result_of_one_pass(cluster, save, rounds, caplog, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    files = [path.name for path in rotated(save, 5)]
    split = sipcap.analyze(files, scheduler=cluster.address, jobs=5, messages=True)
    assert_same_result(split, sipcap.analyze(files, jobs=1, messages=True))
    assert (rounds, caplog.messages) == ([5], [])


@slow
def test_a_part_whose_worker_dies_goes_to_another(cluster, staircase, tmp_path):
    die_once(cluster, tmp_path / "marks")
    done = cli("analyze", staircase, "--json", "--scheduler", cluster.address)
    assert json.loads(done.stdout) == json.loads(cli("analyze", staircase, "--json").stdout)
    assert "one pass" not in done.stderr
    assert len(cluster.client.nthreads()) == 1


@slow
def test_a_part_that_cannot_be_read_is_named_and_the_earlier_result_stays(
    request, monkeypatch, staircase, tmp_path
):
    monkeypatch.setenv("DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES", "0")
    cluster, out = request.getfixturevalue("cluster"), tmp_path / "out"
    cli("analyze", staircase, "--out", out)
    before = {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}
    die_once(cluster, tmp_path / "marks")

    done = cli("analyze", staircase, "--out", out, "--scheduler", cluster.address)

    assert done.returncode == 2
    assert "Part 2 of 2, from byte " in done.stderr
    assert f"{staircase}: every worker that took it died" in done.stderr
    assert before and {path: path.read_bytes() for path in out.rglob("*") if path.is_file()} == before


@slow
def test_a_scheduler_that_dies_gets_one_sentence(cluster, staircase):
    scheduler = cluster.scheduler.pid

    def sabotage():
        from sipcap._parts import workers

        workers.work = lambda *_: os.kill(scheduler, signal.SIGKILL)

    cluster.client.run(sabotage)
    cluster.client.close()
    done = cli("analyze", staircase, "--scheduler", cluster.address)
    assert done.returncode == 2
    (line,) = done.stderr.splitlines()
    assert "the connection was lost" in line


@slow
def test_one_job_leaves_the_cluster_out_and_says_so(staircase):
    done = cli("analyze", staircase, "--json", "--jobs", 1, "--scheduler", "unused://nowhere")
    assert (done.returncode, done.stdout) == (0, cli("analyze", staircase, "--json").stdout)
    assert f"{staircase} is read in one pass on this machine, because --jobs 1" in done.stderr


def test_parts_may_hold_more_files_open_than_the_shell_allowed(save, rounds, monkeypatch):
    """With every table in a file, eight parts need more than a hundred."""
    files = rotated(save, 1)
    whole = sipcap.analyze(files, jobs=1)
    monkeypatch.setattr(spool, "_HELD_BYTES_OF_A_PART", -1)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/dev/fd")) + 30, limits[1]))  # noqa: PTH208
    try:
        assert_same_result(sipcap.analyze(files, jobs=8), whole)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert rounds == [8]
