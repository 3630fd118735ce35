"""A study as the warehouse remembers it."""

import json
from collections.abc import Mapping
from typing import Any

from phosflow.schemas.errors import StudyError, suggest
from phosflow.schemas.study import Study
from phosflow.tasks.planning.study_file import checked_study
from phosflow.warehouse.reads import State

Overrides = Mapping[str, Mapping[str, Any]]

# Release 0.1.0 stored a study only with its defaults filled in. These have changed since, and were no one's choice.
FORMER_DEFAULTS: dict[str, dict[str, Any]] = {
    "differential": {"normalize": "median_ratio", "block_correlation": "auto"},
    "kinase_activity": {"center": False, "min_substrates": 5},
    "dynamic_clusters": {
        "setting": "converged",
        "shuffles": 1000,
        "level_shuffles": 100,
        "representatives": "mean_profile",
    },
    "logic": {"solver": "sampler"},
}


def _without_former_defaults(content: dict[str, Any]) -> dict[str, Any]:
    in_datasets = (file for dataset in content["datasets"].values() for file in dataset.values())
    for file in (*in_datasets, *content["priors"].values(), *content["ode_models"].values()):
        if isinstance(file, dict) and file.get("encoding") == "utf-8":
            del file["encoding"]
    for analysis in content["analyses"].values():
        for name, default in FORMER_DEFAULTS.get(analysis["kind"], {}).items():
            if analysis[name] == default and not analysis.get("model"):
                del analysis[name]
    return content


def stored_study(name: str, state: State, overrides: Overrides | None = None) -> Study:
    """The study with today's defaults, and with `overrides`: parameters by analysis."""
    content = json.loads(state.stated) if state.stated else _without_former_defaults(json.loads(str(state.definition)))
    analyses = content.get("analyses", {})
    for analysis, parameters in (overrides or {}).items():
        if analysis not in analyses:
            raise StudyError(f"{name!r} has no analysis {analysis!r}. {suggest(analysis, analyses)}")
        analyses[analysis] |= parameters
    return checked_study(content, f"The stored study {name!r}" + " with its overrides" * bool(overrides))
