"""Text from a capture stays text, and credentials stay out."""

import subprocess

import altair as alt
import pytest
from builder import ANSWERED, Leg

import sipcap
from sipcap._report import render_report
from sipcap._report.page import render_page

MARKUP = "</script><script>window.injected=1</script><img/src=x/onerror=injected=1><!--"


def assert_inert(seen):
    assert seen.page.evaluate("window.injected") is None
    assert seen.page.locator("img").count() == 0
    assert seen.complaints == [] and seen.requests == []


@pytest.mark.slow
def test_markup_in_a_capture_is_shown_as_text(save, visit):
    call = Leg(MARKUP, caller="a&lt&#60'\"b")
    call.request(0, "INVITE")
    call.respond(5, 100, headers=(f"Server: {MARKUP}",))
    call.respond(100, 200)
    run = sipcap.analyze(save(call, "a&amp;b.pcap"))
    report, card = visit(render_report(run._result)), visit(run._repr_html_())
    for seen in (report, card):
        assert_inert(seen)
        assert MARKUP in seen.page.inner_text("header") and "a&amp;b.pcap" in seen.page.inner_text("header")
    assert report.page.title().startswith("a&amp;b.pcap")
    assert MARKUP in report.page.inner_text("#the-call code")
    assert "a&lt&#60'\"b" in report.page.inner_text("#the-call")


@pytest.mark.slow
def test_markup_in_chart_data_is_shown_as_text(visit):
    chart = alt.Chart({"values": [{"name": MARKUP}]}).mark_text().encode(text="name:N", tooltip=["name:N"])
    seen = visit(render_page(f"</title>{MARKUP}", '<div id="one"></div>', {"one": chart}))
    text = seen.page.locator("#one .role-mark text")
    text.hover()
    assert text.text_content() == MARKUP and MARKUP in seen.page.inner_text("#vg-tooltip-element")
    assert_inert(seen)


@pytest.mark.slow
@pytest.mark.parametrize("call_id", ["a'b\"c$HOME`echo`;*", "-x@host", "a\x1b[2J'\\\u202e7b"])
def test_a_shell_reads_the_worst_calls_command_back(save, visit, program, call_id):
    path = save(Leg(call_id).play(ANSWERED), "my capture.pcap")
    command = visit(render_report(sipcap.analyze(path)._result)).page.inner_text("#the-call code")
    assert command.isprintable()
    script = f"sipcap() {{ printf '%s\\n' \"$@\"; }}; {command}"
    done = subprocess.run([program("bash"), "-c", script], capture_output=True, encoding="utf-8", check=True)
    call = [f"--call={call_id}"] if call_id.startswith("-") else ["--call", call_id]
    assert done.stdout.splitlines() == ["show", str(path), *call]


def test_digest_credentials_appear_nowhere(analyze, tmp_path):
    secrets = {
        "username": "digestuser77",
        "nonce": "n0nce5ecret",
        "response": "6629fae49393a05397450978507c4ef1",
    }
    digest = "Digest " + ", ".join(f'{name}="{value}"' for name, value in secrets.items())
    call = Leg(headers=[f"Authorization: {digest}", f"Proxy-Authorization: {digest}"])
    call.play(f"REGISTER 0, 401 5, REGISTER 10, 200 15, {ANSWERED.replace('INVITE 0', 'INVITE 20')}")
    run = analyze(call, messages=True)
    run.save(tmp_path / "out", "csv")
    files = [path for path in (tmp_path / "out").iterdir() if path.is_file()]
    assert {"report.html", "messages.csv"} <= {path.name for path in files}
    written = run._repr_html_() + "".join(path.read_text(encoding="utf-8") for path in files)
    assert [secret for secret in secrets.values() if secret in written] == []
