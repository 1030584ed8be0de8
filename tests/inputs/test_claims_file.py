"""Claims files as people and spreadsheets save them. They also exercise the shared CSV reader."""

import bz2
import gzip
import lzma
import zipfile

import pytest

from sipcap._inputs.claims import read_claims
from sipcap.errors import SipcapError

CLEAN = "load,attempts,success_pct,srd_mean_ms\n50,1500,100,2.125\n1200,36000,83.5,1250.5\n"
EXPECTED = [
    {"load": 50, "attempts": 1500, "success_pct": 100, "srd_mean_ms": 2.125},
    {"load": 1200, "attempts": 36000, "success_pct": 83.5, "srd_mean_ms": 1250.5},
]
HEADER, ROWS = CLEAN.split("\n", 1)
SEMICOLONS = HEADER.replace(",", ";")
SAVED_FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "sep line": "sep=|\n" + CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": f'{HEADER}\n50,1500,100,"2,125"\n1200,36000,"83,5","1250,5"\n',
    "thousands points": f"{SEMICOLONS}\n50;1.500;100;2,125\n1.200;36.000;83,5;1.250,5\n",
    "thousands commas": f'{HEADER}\n50,"1,500",100,2.125\n"1,200","36,000",83.5,"1,250.5"\n',
    "thousands spaces": f"{SEMICOLONS}\n50;1\u00a0500;100;2,125\n1\u202f200;36 000;83,5;1 250,5\n",
    "thousands apostrophes": f"{SEMICOLONS}\n50;1'500;100;2.125\n1'200;36'000;83.5;1'250.5\n",
    "units in cells": f"{HEADER}\n50 cps,1500,100%,2125 \u00b5s\n1200 calls/s,36000,83.5 %,1.2505 s\n",
    "words in headings": "Load (cps), ATTEMPTS ,Success %,SRD mean [ms]\n" + ROWS,
    "another unit in a heading": "load,attempts,success_pct,SRD mean (s)\n50,1500,100,.002125\n"
    "1200,36000,83.5,1.2505\n",
    "units row": f"{HEADER}\ncps,,%,s\n50,1500,100,0.002125\n1200,36000,83.5,1.2505\n",
    "titles": "Load test; build 7\nLoad,rising\n\n" + CLEAN,
    "blank rows": f"{HEADER}\n\n,,,\n" + ROWS.replace("\n", "\n  \n"),
    "footer": CLEAN + "Total,37500,,\nAverage:,18750,91,626\nExported on 5 May,,,\n",
    "repeated header": f"{HEADER}\n" + ROWS.replace("\n", f"\n{HEADER}\n", 1),
    "other columns": f'note,{HEADER},srd_p99_ms\n"two\nlines",50,1500,100,2.125,9\n'
    ",1200,36000,83.5,1250.5,9\n",
    "markdown": "```\n|load|attempts|success_pct|srd_mean_ms|\n|--|--|--:|--|\n|50|1500|100|2.125|\n"
    "|1200|36000|83.5|1250.5|\n```\n",
    "CR": CLEAN.replace("\n", "\r"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
}


@pytest.fixture
def claims(tmp_path):
    def read(content):
        path = tmp_path / "claims.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_claims(path).rows

    return read


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_saved_forms_give_the_clean_result(claims, form):
    assert claims(SAVED_FORMS[form]) == [pytest.approx(row) for row in EXPECTED]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_encodings(claims, encoding):
    assert claims(CLEAN.encode(encoding)) == EXPECTED
    assert claims(("R\u00e9sum\u00e9 \u2013 essai\n" + CLEAN).encode(encoding)) == EXPECTED


@pytest.mark.parametrize("module", [gzip, lzma, bz2])
def test_compressed_files(claims, module):
    packed = module.compress(CLEAN.encode())
    assert claims(packed) == EXPECTED
    with pytest.raises(SipcapError, match="cannot be unpacked"):
        claims(packed[:-12])


def test_unfilled_cells_claim_nothing(claims):
    rows = claims("load,failed,timeouts\n1,,0\n2,n/a,3\n3,4\n")
    assert rows == [{"load": 1, "timeouts": 0}, {"load": 2, "timeouts": 3}, {"load": 3, "failed": 4}]


def test_every_column_is_read(claims):
    names = ["load", "attempts", "successful", "failed", "success_pct", "retransmissions", "timeouts"]
    names += ["srd_mean_ms", "srd_p95_ms", "rrd_mean_ms", "rrd_p95_ms", "mean_jitter_ms", "max_delta_ms"]
    text = ",".join(names) + "\n" + ",".join(map(str, range(13)))
    assert claims(text) == [dict(zip(names, range(13), strict=True))]


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ("load,srd_mean_ms\n50,1.234\n", {"load": 50, "srd_mean_ms": 1.234}),
        ("load;srd_mean_ms\n50,5;1,234\n", {"load": 50.5, "srd_mean_ms": 1.234}),
        ("load;srd_mean_ms\n50,5;1.234\n", {"load": 50.5, "srd_mean_ms": 1234}),
        ("load;attempts\n1.000;30.500\n", {"load": 1000, "attempts": 30500}),
    ],
)
def test_the_rest_of_the_file_settles_three_digits_after_a_mark(claims, text, row):
    assert claims(text) == [row]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("load;srd_mean_ms\n50;1,234\n", r"line 2: srd_mean_ms '1,234' .*Write 1\.2340 or 1234"),
        ("load;srd_mean_ms\n0,5;1.5\n2;1.234\n", r"line 3: srd_mean_ms '1\.234' .*decimals or thousands"),
        ("load,srd_mean_ms\n50,1,5\n", "line 2: 3 cells under 2 column names"),
        ("load,attempts\n\n50,about 9\n", "line 3: attempts 'about 9' is not a number"),
        ("load,attempts\n50,1.2.3\n", "'1.2.3' is not a number"),
        ("load,attempts\n50,1e999\n", "too large"),
        ("load,attempts\n50,1\n#REF!,2\n", "line 3: load '#REF!' is not a number"),
        ("load,attempts\n50,3k\n", "has the unit 'k'"),
        ("load,failed\n50,2%\n", "has the unit '%'"),
        ("load,failed\n50,-1\n", "is negative"),
        ("load,success_pct\n50,101\n", "over 100"),
        ("load,attempts\n,5\n", "line 2: load has no value"),
        ("load,atempts\n50,1\n", "unknown column 'atempts'. Rename it attempts"),
        ("laod,attempts\n50,1\n", "no load column among 'laod'"),
        ("load,srd_mean\n50,1\n", "Rename it srd_mean_ms"),
        ("load,failed,Failed\n50,1,2\n", "two columns give failed"),
        ("load,colour\n50,red\n", "nothing is claimed"),
        ("speed,colour\n50,1\n", "no header row with a known column"),
        ('load,failed,note\n50,1,"open\n60,2,x\n', "line 2: a quote is not closed"),
        ("load,attempts\n", "no rows"),
        ("\n", "empty"),
        (b"\xd4\xc3\xb2\xa1\x02\x00\x04\x00", "is a packet capture"),
    ],
)
def test_bad_files_get_the_cause(claims, text, message):
    with pytest.raises(SipcapError, match=message) as error:
        claims(text)
    assert "claims.csv" in str(error.value)


def test_a_workbook_a_folder_and_a_missing_file(tmp_path):
    with zipfile.ZipFile(tmp_path / "claims.xlsx", "w") as workbook:
        workbook.writestr("xl/workbook.xml", "")
    with pytest.raises(SipcapError, match="Save the sheet as CSV"):
        read_claims(tmp_path / "claims.xlsx")
    with pytest.raises(SipcapError, match="cannot be read"):
        read_claims(tmp_path)
    with pytest.raises(SipcapError, match="no such file"):
        read_claims(tmp_path / "absent.csv")
