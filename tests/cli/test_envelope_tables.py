"""Envelope tables through the same pipeline as sound."""

import json
import subprocess

import numpy as np
from commands import messages, only, run, started

MODEL = ("--model", "cylinder-rock")


def rows(count):
    rng = np.random.default_rng(0)
    humps = np.exp(-(((np.arange(60) - rng.uniform(15, 35, (count, 1))) / 12) ** 2)) * rng.uniform(
        0.5, 1, (count, 60)
    )
    return [",".join(f"{value:.4f}" for value in row) + "\n" for row in humps]


def test_each_row_gets_a_decision_in_one_process_and_in_four(tmp_path):
    (table := tmp_path / "rows.csv").write_text("".join(rows(1200)))
    stream = messages("classify", table, *MODEL)
    assert [(d["train"], d["echoes"], d["sample"]) for d in only("decision", stream)] == [
        (n, 1, None) for n in range(1200)
    ]
    assert messages("replay", table, *MODEL, "--speed", 1000) == stream


def test_a_row_on_standard_input_is_decided_before_the_next_is_written():
    with started(
        "classify", "-", *MODEL, "--format", "json", stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as classify:
        for number, row in enumerate(rows(3)):
            print(row, end="", file=classify.stdin, flush=True)
            assert (
                next(m for m in map(json.loads, classify.stdout) if m["type"] == "decision")["train"]
                == number
            )


def test_the_rows_before_a_bad_one_are_decided():
    done = run("classify", "-", *MODEL, "--format", "json", input="".join(rows(2)) + "0.1,0.2\n", status=1)
    assert (done.stdout.count('{"type":"train"'), "line 3" in done.stderr) == (2, True)
