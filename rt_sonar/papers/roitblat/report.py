"""The rerun beside the values that the 1993 paper's text and its Table 1 give."""

import math
from dataclasses import dataclass

import msgspec
import numpy as np

from rt_sonar.display.text_table import text_table
from rt_sonar.display.wording import percent, printable
from rt_sonar.evaluation.outcomes import Evaluation
from rt_sonar.evaluation.report import train_rows
from rt_sonar.evaluation.score import HEADER
from rt_sonar.model.stopping import CRITERION
from rt_sonar.papers.roitblat.experiments import SIMULATED_SNR_DB, Design, Rerun1993
from rt_sonar.papers.roitblat.hearing import BEST_DB, HEARD_DB, MIDDLE_HZ, TRIALS

LIMEN_TONES_HZ = (1000, 10_000, 50_000, 100_000, 140_000)


@dataclass(frozen=True)
class Published:
    """The paper's figures: the dolphin's hearing and matching, and its network's Table 1 on real bottles."""

    best_hz: tuple[int, int] = (40_000, 80_000)
    highest_hz: int = 150_000
    limens_hz: tuple[tuple[int, int], ...] = ((1000, 6), (100_000, 800))
    limen_exponent: float = 1.09
    table_trains: int = 30
    table_right: int = 23
    table_mean_echoes: float = 7.27  # one entry of the scan is an "S", read as 5
    matching_right: float = 0.5


PUBLISHED = Published()


def subject(results: Rerun1993) -> str:
    """What the figures were measured on. Every table and picture of them says it."""
    return "simulated bottles" if results.simulated else "the given trains"


def as_json(results: Rerun1993) -> str:
    def described(design: Design) -> dict[str, object]:
        return {
            "centres_hz": design.cochlea.centres_hz.tolist(),
            "hearing": design.hearing,
            "table_1": {"score": design.table.scorecard().figures(), "trains": train_rows(design.table)},
            "held_out": design.held_out.scorecard().figures(),
            "matching": design.matching,
        }

    designs = {name: described(design) for name, design in results.designs.items()}
    about = {"seed": results.seed, "simulated": results.simulated, "fitted_trains": results.fitted_trains}
    return msgspec.json.encode(about | {"designs": designs, "published": PUBLISHED}).decode()


def as_text(results: Rerun1993) -> str:
    designs, on = results.designs, subject(results)
    any_design = designs["paper"]
    levels = " at {} to {} dB".format(*SIMULATED_SNR_DB) if results.simulated else ""
    parts = [
        f"Roitblat, Moore, Helweg and Nachtigall 1993, rerun on {on}{levels} with seed {results.seed}.\n"
        f"{results.fitted_trains:,} trains were fitted, and {len(any_design.held_out.truth):,} others held "
        "out. The paper's were other trains, from real bottles.",
        "Filter banks. The paper's widths and heights are an inferred reading of its equations 2 and 3\n"
        + _banks(designs),
        f"Audiogram, from {TRIALS:,} trials a tone. Bands are in kHz\n" + _audiograms(designs),
        "Frequency limens in Hz. The dolphin's at 100 kHz sets the scale, so only the shape is a result\n"
        + _limens(designs),
        f"Table 1, on {on}: each decision and its echoes. * is wrong; ? never reached {CRITERION}\n"
        + _table_1({name: design.table for name, design in designs.items()}),
        f"Table 1 in sum, on {on}, with forced choices\n" + _table_1_sums(designs),
        f"All held-out trains, on {on}. Each bound holds at 95% confidence\n" + _held_out(designs),
        f"Delayed matching-to-sample, on {on}: {any_design.matching.trials:,} trials\n" + _matching(designs),
    ]
    return "\n\n".join(parts)


def _khz(band_hz: tuple[float, float]) -> str:
    return f"{band_hz[0] / 1000:.0f}–{band_hz[1] / 1000:.0f}"


def _banks(designs: dict[str, Design]) -> str:
    rows = []
    for name, design in designs.items():
        centres_khz = design.cochlea.centres_hz / 1000
        in_clicks = np.count_nonzero((centres_khz >= 40) & (centres_khz <= 130))
        rows.append([name, len(centres_khz), f"{centres_khz[0]:.1f}–{centres_khz[-1]:.1f}", in_clicks])
    return text_table(["design", "filters", "centres, kHz", "in 40–130 kHz, where clicks peak"], rows)


def _audiograms(designs: dict[str, Design]) -> str:
    rows = [
        [name, _khz(design.hearing.best_hz), _khz(design.hearing.heard_hz)]
        for name, design in designs.items()
    ]
    rows.append(["dolphin, published", _khz(PUBLISHED.best_hz), f"< {PUBLISHED.highest_hz // 1000}"])
    return text_table(["design", f"best (within {BEST_DB} dB)", f"heard (within {HEARD_DB} dB)"], rows)


def _limens(designs: dict[str, Design]) -> str:
    def cell(value: float, form: str) -> str:
        return "-" if math.isnan(value) else format(value, form)

    rows: list[list[object]] = []
    for name, design in designs.items():
        ear = design.hearing
        limens_hz = np.interp(LIMEN_TONES_HZ, ear.tones_hz, ear.limens_hz)
        rows.append([name, *(cell(limen, ".0f") for limen in limens_hz), cell(ear.limen_exponent, "z.2f")])
    stated = [dict(PUBLISHED.limens_hz).get(tone_hz, "") for tone_hz in LIMEN_TONES_HZ]
    rows.append(["dolphin, published", *stated, PUBLISHED.limen_exponent])
    tones = [f"{tone_hz // 1000} kHz" for tone_hz in LIMEN_TONES_HZ]
    return text_table(["design", *tones, f"exponent ({_khz(MIDDLE_HZ)} kHz)"], rows)


def _table_1(tables: dict[str, Evaluation]) -> str:
    rows = []
    for trains in sorted(zip(*map(train_rows, tables.values()), strict=True), key=lambda same: same[0].truth):
        cells: list[object] = [trains[0].train, printable(trains[0].truth)]
        for row in trains:
            marks = "*" * (not row.right) + "?" * (row.confidence < CRITERION)
            cells += [f"{printable(row.label or row.outcome)} {marks}", row.echoes]
        rows.append(cells)
    return text_table(["train", "target", *(cell for name in tables for cell in (name, "echoes"))], rows)


def _table_1_sums(designs: dict[str, Design]) -> str:
    def row(name: str, right: int, trains: int, echoes: float) -> list[str]:
        return [name, f"{right} of {trains}", percent(right / trains), f"{echoes:.2f}"]

    tables = {name: design.table for name, design in designs.items()}
    rows = [row(name, t.right.sum(), len(t.right), t.stopped.echoes.mean()) for name, t in tables.items()]
    stated = PUBLISHED.table_right, PUBLISHED.table_trains, PUBLISHED.table_mean_echoes
    return text_table(["design", "right", "", "echoes"], [*rows, row("published, real bottles", *stated)])


def _held_out(designs: dict[str, Design]) -> str:
    cards = {name: design.held_out.scorecard() for name, design in designs.items()}
    rows = [[name, *card.all.cells(), "–".join(map(percent, card.bounds))] for name, card in cards.items()]
    return text_table(["Design", *HEADER, "Bounds"], rows)


def _matching(designs: dict[str, Design]) -> str:
    rows = [[name, percent(d.matching.right), f"{d.matching.mean_echoes:.1f}"] for name, d in designs.items()]
    rows.append(["chance", percent(designs["paper"].matching.chance), ""])
    rows.append(["dolphin, published, real bottles", percent(PUBLISHED.matching_right), ""])
    return text_table(["design", "right", "echoes a trial"], rows)
