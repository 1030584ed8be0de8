"""Runs `sipcap show`, and reads a ladder back as a person would."""

import os
import re

from builder.running import cli

_ROW = re.compile(r"^ *(-?[\d,]+\.\d) +(\d+)  (.*)$")


def show(capture, call_id, *more, columns=80, status=0, environment=(), **options):
    env = os.environ | {"COLUMNS": str(columns), "PYTHONIOENCODING": "utf-8"} | dict(environment)
    done = cli("show", capture, f"--call={call_id}", *more, env=env, **options)
    assert done.returncode == status, done.stderr
    assert "This is a bug" not in done.stderr
    return done


def rungs(output):
    """Each message's time, frame and label, with wrapped labels joined."""
    found, in_ladder = [], False
    for line in output.splitlines():
        if row := _ROW.match(line):
            found.append([float(row[1].replace(",", "")), int(row[2]), row[3]])
            in_ladder = True
        elif in_ladder and line:
            found[-1][2] += f" {line}"
        else:
            in_ladder = False
    return [(ms, frame, " ".join(re.sub("[│─╌<>]", " ", text).split())) for ms, frame, text in found]


def labels(output):
    return [label for _, _, label in rungs(output)]


def hops(output):
    """Each arrow's sender and receiver, counting lifelines from the left."""
    found = []
    for row in filter(None, map(_ROW.match, output.splitlines())):
        head = re.search("[<>]", row[3])
        posts = row[3][: head.start()].count("│")
        found.append((posts - 1, posts) if head[0] == ">" else (posts, posts - 1))
    return found
