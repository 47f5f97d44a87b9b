"""What a page's script must know of a result before it asks for any slice."""

from math import prod
from typing import Any

from hhodmd_engine.figures.labels import Clock, with_unit
from hhodmd_engine.figures.palette import CLUSTER_COLOURS
from hhodmd_engine.figures.scene import mean_amplitudes
from hhodmd_engine.results.result import Result


def outline(job_id: str, result: Result) -> dict[str, Any]:
    summary = result.summary()
    clock, spec = Clock.of(summary), summary.spec
    return {
        "url": f"/v1/jobs/{job_id}",
        "hasField": prod(result.space) > 1,
        "time": {"start": spec.t0, "step": spec.dt, "count": spec.shape[-1], "unit": clock.unit},
        "frequencyLabel": with_unit("Frequency", clock.frequency_unit),
        "clusters": [
            [
                {
                    "frequency": mode.frequency,
                    "omega": mode.omega,
                    "growth": mode.growth_rate,
                    "lasting": clock.is_lasting(mode),
                    "label": clock.mode(mode),
                }
                for mode in cluster.modes
            ]
            for cluster in summary.clusters
        ],
        # A list, since a name such as __proto__ is no safe key in JavaScript.
        "variables": [
            {
                "name": name,
                "unit": variable.unit,
                "cluster": variable.cluster,
                "colour": variable.cluster % len(CLUSTER_COLOURS),
                "error": variable.rrmse,
                "amplitudes": [float(f"{each:.4g}") for each in mean_amplitudes(summary, variable.cluster, name)],
            }
            for name, variable in summary.variables.items()
        ],
    }
