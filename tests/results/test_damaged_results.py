"""A folder that is not a whole result is refused by name, and never read as a smaller one."""

import json
import random
import shutil

import pytest
from builder import pcap
from saved import FORMATS, TABLES, mixed_traffic

import sipcap
from sipcap import SipcapError

MANIFEST = "sipcap-facts/manifest.json"
DAMAGES = {
    "missing": lambda path: path.unlink(),
    "empty": lambda path: path.write_bytes(b""),
    "cut-short": lambda path: path.write_bytes(path.read_bytes()[:-40]),
    "noise": lambda path: path.write_bytes(bytes(range(256)) * 8),
}


@pytest.fixture(scope="module", params=FORMATS)
def whole(request, tmp_path_factory):
    place = tmp_path_factory.mktemp("whole")
    (place / "trace.pcap").write_bytes(pcap(mixed_traffic()))
    sipcap.analyze(place / "trace.pcap", messages=True).save(place / "result", request.param)
    return place / "result"


@pytest.fixture
def folder(whole, tmp_path):
    return shutil.copytree(whole, tmp_path / "copy")


def read_everything(folder):
    run = sipcap.load(folder)
    return repr(run), run.capacity, [getattr(run, table) for table in TABLES], sipcap.analyze(run)


def edit(path, change):
    path.write_text(json.dumps(change(json.loads(path.read_text()))))


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("part", ["summary.json", "calls.*", "sipcap-facts/legs.*", MANIFEST])
def test_a_damaged_part_is_named(folder, part, damage):
    (path,) = folder.glob(part)
    DAMAGES[damage](path)
    with pytest.raises(SipcapError, match=path.name):
        read_everything(folder)


@pytest.mark.parametrize("document", ["summary.json", MANIFEST])
@pytest.mark.parametrize("content", [[], {}, {"schema": 1}, {"schema": "1"}], ids=json.dumps)
def test_json_that_is_not_a_result(folder, document, content):
    edit(folder / document, lambda _: content)
    with pytest.raises(SipcapError, match="copy"):
        read_everything(folder)


@pytest.mark.parametrize(
    "documents", [["summary.json"], [MANIFEST], ["summary.json", MANIFEST]], ids="+".join
)
def test_a_later_schema_asks_for_an_upgrade(folder, documents):
    for document in documents:
        edit(folder / document, lambda saved: saved | {"schema": saved["schema"] + 1})
    with pytest.raises(SipcapError, match=r"copy: .*later sipcap.*Upgrade"):
        sipcap.load(folder)


def test_the_report_is_not_needed(folder):
    (folder / "report.html").unlink()
    assert sipcap.load(folder).calls.height == 2


def test_what_is_no_result_folder(tmp_path, whole):
    with pytest.raises(SipcapError, match="absent: no such folder"):
        sipcap.load(tmp_path / "absent")
    with pytest.raises(SipcapError, match=r"trace\.pcap"):
        sipcap.load(whole.parent / "trace.pcap")
    with pytest.raises(SipcapError, match="not a result"):
        sipcap.analyze(tmp_path)
    with pytest.raises(SipcapError, match="Give either results, or capture files"):
        sipcap.analyze([whole, whole.parent / "trace.pcap"])


def test_no_flipped_bit_changes_a_result_silently(folder):
    chance, summary = random.Random(1), sipcap.load(folder).summary
    described = json.loads((folder / MANIFEST).read_text())
    for name in [*described["files"].keys() - {"report.html"}, *[MANIFEST] * 10]:
        whole = (folder / name).read_bytes()
        for _ in range(4):
            flipped = bytearray(whole)
            flipped[chance.randrange(len(whole))] ^= 1 << chance.randrange(8)
            (folder / name).write_bytes(flipped)
            try:
                loaded = sipcap.load(folder).summary
            except SipcapError as error:
                assert "damaged" in str(error) or "later sipcap" in str(error)
            else:
                # Only another spelling of the same JSON, such as 1E-05, may pass.
                assert json.loads(flipped) == json.loads(whole) and loaded == summary
        (folder / name).write_bytes(whole)


def test_windows_line_ends_are_no_damage(folder, whole):
    for path in [*folder.glob("*.csv"), *folder.rglob("*.json")]:
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert sipcap.load(folder).calls.equals(sipcap.load(whole).calls)
