"""A weight analysis as tables, or as JSON."""

import msgspec
import numpy as np

from rt_sonar.display.text_table import text_table
from rt_sonar.papers.explain.weight_analysis import Cluster, WeightAnalysis


def as_json(analysis: WeightAnalysis) -> str:
    fields = ("model", "networks", "hidden_units", "units", "clusters", "activations", "weight_states")
    found = {"unit": analysis.unit.number} | {name: getattr(analysis, name) for name in fields}
    return msgspec.json.encode(found, enc_hook=np.ndarray.tolist).decode()


def as_text(analysis: WeightAnalysis) -> str:
    return (
        f"{what_is_shown(analysis)}, on {len(analysis.activations)} returns\n\n"
        "Each unit's sway over the outputs, and the correlation of its activation with each "
        f"feature\n{_units(analysis)}\n\n"
        f"Unit {analysis.unit.number}: cluster centroids, from inhibiting to exciting; "
        f"features are in {analysis.band}s\n{_clusters(analysis)}"
    )


def what_is_shown(analysis: WeightAnalysis) -> str:
    network = f", network 1 of {analysis.networks}" if analysis.networks > 1 else ""
    shown = "all" if len(analysis.units) == analysis.hidden_units else f"{len(analysis.units)} of"
    return f"{analysis.model}{network}: {shown} {analysis.hidden_units} hidden units, by falling sway"


def members(cluster: Cluster) -> str:
    return ", ".join(f"{label} × {count}" for label, count in cluster.labels.items())


def _units(analysis: WeightAnalysis) -> str:
    rows = [
        [
            unit.number,
            f"{unit.sway:.1f}%",
            unit.speaks_for,
            *("-" if r is None else f"{r:+.2f}" for r in unit.correlations.values()),
        ]
        for unit in analysis.units
    ]
    return text_table(["unit", "sway", "speaks for", *analysis.unit.correlations], rows)


def _clusters(analysis: WeightAnalysis) -> str:
    rows = [
        [
            number,
            f"{cluster.activation:+.2f}",
            *cluster.features.values(),
            len(cluster.rows),
            members(cluster),
        ]
        for number, cluster in enumerate(analysis.clusters, 1)
    ]
    return text_table(["cluster", "activation", *analysis.clusters[0].features, "returns", "labels"], rows)
