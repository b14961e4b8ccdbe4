"""The manual's commands run, and its links lead somewhere."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import soundfile
from adc import virtual_adc
from commands import free_endpoint

from rt_sonar.events.messages import Message
from rt_sonar.settings import DECLARED

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("models/*.md")])


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def shell(script, folder, env=os.environ):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["sh", "-ec", script], cwd=folder, env=env | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_readmes_commands_run_in_a_fresh_copy(tmp_path):
    copy = shutil.copytree(
        ROOT, tmp_path / "copy", ignore=shutil.ignore_patterns(".*", "*.egg-info", "build", "node_modules")
    )
    first, *others = blocks("README.md", "sh")
    demo, tests = first.splitlines()
    assert tests.split("#")[0].strip() in (ROOT / ".ci/run").read_text()
    # pip would compile every module of scipy and matplotlib, and these commands import few of them.
    assert "(right)" in shell(demo, copy, os.environ | {"PIP_COMPILE": "no"})
    assert "kerosene" in shell("\n".join([". .venv/bin/activate", *others]), copy)


def test_getting_started_and_the_api_page_run(tmp_path):
    printed = shell("".join(blocks("docs/getting-started.md", "sh")), tmp_path)
    (shown,) = blocks("docs/getting-started.md", "text")
    assert "\n".join(shown.splitlines()[-2:]) in printed
    (tmp_path / "example.py").write_text("".join(blocks("docs/python.md", "python")))
    assert "decided saline" in shell("python example.py", tmp_path)


def test_the_walk_from_a_hydrophone_gives_an_alert(tmp_path):
    *walk, stand_in = (
        block.replace("tcp://127.0.0.1:5556", free_endpoint())
        for block in blocks("docs/first-alert.md", "sh")
    )
    simulate, replay = stand_in.splitlines()
    shell(simulate, tmp_path)
    device = virtual_adc(tmp_path, soundfile.read(tmp_path / "porpoises.wav", dtype="int16")[0], loop=True)
    shell("".join([*walk, replay]), tmp_path, device)
    told = list(map(json.loads, (tmp_path / "alerts.jsonl").read_text().splitlines()))
    assert {(event["source"], event["label"]) for event in told if event["type"] == "decision"} == {
        ("sonar", "porpoise"),
        ("porpoises.wav", "porpoise"),
    }
    assert "stopped" in [event["state"] for event in told if event["type"] == "alarm"]


def test_the_walk_from_a_deployment_to_a_report_runs(tmp_path):
    printed = shell("".join(blocks("docs/deployment.md", "sh")), tmp_path)
    assert "Wrote report.html" in printed
    summary = {
        row["label"]: row
        for row in csv.DictReader((tmp_path / "tables/summary.csv").read_text().splitlines())
    }
    assert summary["porpoise"]["positive_hours"] == summary["porpoise"]["encounters"] == "2"


def test_the_walk_from_pings_to_a_model_runs(tmp_path):
    (tmp_path / "lay_out.py").write_text(blocks("docs/pings.md", "python")[0])
    printed = shell("python lay_out.py\n" + "".join(blocks("docs/pings.md", "sh")), tmp_path)
    assert blocks("docs/pings.md", "text")[0].splitlines()[-1] in printed
    assert (
        float(re.findall(r"\(all\) .* ([\d.]+)% +1.00", printed)[-1]) > 95
    )  # the best guesses on new placements
    assert {"heard.png", "new.pdf"} <= {path.name for path in tmp_path.iterdir()}


def test_the_example_goes_from_pings_to_a_held_out_score(tmp_path):
    printed = shell(f"python {ROOT / 'examples/pings.py'}", tmp_path)
    assert int(re.search(r"new placements: (\d+)%", printed)[1]) > 95


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


def test_every_setting_and_message_field_is_described():
    settings = (ROOT / "docs/settings.md").read_text()
    assert [name for name in DECLARED if f"`{name}`" not in settings] == []
    contract = "".join(
        (ROOT / f"docs/{page}.md").read_text() for page in ("subscribing", "recordings", "station")
    )
    fields = {name for kind in Message.__args__ for name in kind.__struct_fields__}
    assert [name for name in fields if f"`{name}`" not in contract] == []
