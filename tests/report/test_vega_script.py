"""The script that draws the charts is bundled once."""

import pytest
import vl_convert

from sipcap._report.vega import vega_script


@pytest.fixture
def bundled(monkeypatch):
    scripts = iter(["first\r\n", "second"])
    monkeypatch.setattr(vl_convert, "javascript_bundle", lambda vl_version: next(scripts))
    return vega_script.__wrapped__


def test_a_later_run_reads_the_script_that_the_first_kept(bundled, tmp_path):
    kept = tmp_path / "cache" / "vega.js"
    assert [bundled(kept), bundled(kept)] == ["first\r\n"] * 2
    assert list(kept.parent.iterdir()) == [kept]


def test_where_it_cannot_be_kept_each_run_bundles_it(bundled, tmp_path):
    (tmp_path / "file").touch()
    kept = tmp_path / "file" / "vega.js"
    assert [bundled(kept), bundled(kept)] == ["first\r\n", "second"]
