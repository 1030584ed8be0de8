"""What holds for every text input: its encoding is found, and its size is bounded."""

import gzip

import pytest

from sipcap._inputs.claims import read_claims
from sipcap._inputs.sar import read_sar
from sipcap._inputs.sipp import find_files, read_response_times, read_statistics
from sipcap._inputs.steps_file import read_steps
from sipcap.errors import SipcapError

READERS = {
    "claims": (read_claims, 64),
    "steps": (lambda path: read_steps(path, 0), 1),
    "sar": (lambda path: read_sar(path, 0, 1), 64),
    "sipp-stat": (read_statistics, 128),
    "sipp-rtt": (read_response_times, 128),
}
TITLES = {
    "Нагрузочный тест": ["cp1251", "utf-8", "utf-16-le"],
    "負荷試験の結果": ["shift_jis", "utf-8", "utf-16-be"],
    "부하 테스트": ["euc_kr", "utf-16"],
    "Zátěžový test": ["cp1250", "cp852", "utf-8"],
    "Größe": ["cp1252", "mac_roman", "cp437"],
}


@pytest.mark.parametrize("kind", READERS)
def test_a_file_that_unpacks_past_its_limit_is_refused(tmp_path, kind):
    read, mebibytes = READERS[kind]
    # The end is no gzip, so a reader that went on past the limit would name another cause.
    (tmp_path / "big.gz").write_bytes(gzip.compress(b"1,2\n" * 2**18) * (mebibytes + 1) + b"damage")
    with pytest.raises(SipcapError, match=rf"big\.gz: holds over {mebibytes} MiB"):
        read(tmp_path / "big.gz")


def test_a_pattern_passes_over_a_large_file_of_another_kind(tmp_path):
    (tmp_path / "errors.log.gz").write_bytes(gzip.compress(b"1,2\n" * 2**18) * 129)
    (tmp_path / "times").write_text("Date_ms;response_time_ms;rtd_no\n")
    assert find_files([tmp_path / "*"], "--sipp-rtt") == [tmp_path / "times"]


def test_a_table_has_at_most_ten_thousand_rows(tmp_path):
    (tmp_path / "claims.csv").write_text("load,failed\n" + "5,1\n" * 10_000)
    assert len(read_claims(tmp_path / "claims.csv").rows) == 10_000
    (tmp_path / "claims.csv").write_text("load,failed\n" + "5,1\n" * 10_001)
    with pytest.raises(SipcapError, match=r"claims\.csv: has over 10,000 rows"):
        read_claims(tmp_path / "claims.csv")


@pytest.mark.slow
def test_a_file_of_just_the_limit_is_read(tmp_path):
    (tmp_path / "claims.csv").write_bytes(b"load,failed\n5,1\n".ljust(2**20, b"\n"))
    assert read_claims(tmp_path / "claims.csv").rows == [{"load": 5, "failed": 1}]
    (tmp_path / "claims.csv").write_bytes(b"load,failed\n5,1\n".ljust(2**20 + 1, b"\n"))
    with pytest.raises(SipcapError, match="over 1 MiB"):
        read_claims(tmp_path / "claims.csv")


@pytest.mark.parametrize("padding", ["", "\n"], ids=["one length", "another"])
@pytest.mark.parametrize("table", ["load,failed\n5,1\n", "\x1b[1m|load|failed|\x1b[0m\n|--|--|\n|5|1|\n"])
@pytest.mark.parametrize(("title", "encoding"), [(title, one) for title in TITLES for one in TITLES[title]])
def test_a_title_in_any_script_leaves_the_figures_alone(tmp_path, title, encoding, table, padding):
    (tmp_path / "claims.csv").write_bytes(f"{title}\n{table}{padding}".encode(encoding))
    assert read_claims(tmp_path / "claims.csv").rows == [{"load": 5, "failed": 1}]


def test_the_signs_of_a_western_code_page_keep_their_meaning(tmp_path):
    text = "load;attempts;failed;srd_mean_ms\n1\u00a0200;36\u2019000;\u2013;250 \u00b5s\n"
    (tmp_path / "claims.csv").write_bytes(text.encode("cp1252"))
    assert read_claims(tmp_path / "claims.csv").rows == [
        {"load": 1200, "attempts": 36000, "srd_mean_ms": 0.25}
    ]
