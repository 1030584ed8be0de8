"""The README and the tutorial show what sipcap prints."""

import os
import re
import shlex

import pytest
from builder.running import cli


@pytest.mark.parametrize("page", ["README.md", pytest.param("docs/tutorial.md", marks=pytest.mark.slow)])
def test_each_command_prints_what_the_page_shows(samples, tmp_path, page):
    (tmp_path / "sample_pcaps").symlink_to(samples)
    text = (samples.parent / page).read_text(encoding="utf-8")
    examples = re.findall(r"^\$ sipcap (.*)\n((?:(?!\$ |```).*\n)*)", text, re.MULTILINE)
    assert examples
    for command, shown in examples:
        done = cli(*shlex.split(command), cwd=tmp_path, env=os.environ | {"COLUMNS": "80"})
        assert done.returncode == 0, done.stderr
        assert [part for part in shown.split("...\n") if part not in done.stdout] == []
