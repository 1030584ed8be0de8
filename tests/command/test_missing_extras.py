"""The advice for a missing extra installs what the project declares."""

import tomllib
from pathlib import Path

from sipcap._extras import REQUIREMENTS


def test_the_advice_matches_the_declared_extras():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    declared = {extra: project["optional-dependencies"][extra] for extra in REQUIREMENTS}
    assert declared == {extra: [requirement] for extra, requirement in REQUIREMENTS.items()}
