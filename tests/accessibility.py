"""Checks a page against WCAG 2.2 AA with axe-core."""

from pathlib import Path

from commands import needs

AXE = Path(__file__).parents[1] / "node_modules/axe-core/axe.min.js"


def wcag_faults(page):
    needs(AXE.exists(), "npm, and then `npm install`")
    page.evaluate(AXE.read_text())
    found = page.evaluate(
        "() => axe.run({ preload: false, runOnly: ['wcag2a', 'wcag2aa', 'wcag21aa', 'wcag22aa'] })"
    )
    return [(fault["id"], fault["nodes"][0]["html"]) for fault in found["violations"]]
