"""`kind: target_test`."""

from dataclasses import replace

import polars as pl

from phosflow.models.logic.chance import Contest
from phosflow.models.logic.screen import Screen
from phosflow.models.logic.targets import Trial, Verdict, shuffled_prior, try_targets
from phosflow.schemas.analyses.logic.search import SMALL_P
from phosflow.schemas.analyses.logic.target_test import TARGET_RANKINGS, TargetTest
from phosflow.schemas.errors import AnalysisError, listing
from phosflow.tasks.analyses.logic.inputs import (
    as_prior,
    chosen_scores,
    declared_targets,
    read_screen,
    search_of,
    training_of,
    with_predictions,
)
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.prior import IS_SITE_LINK, as_enzymes, read_prior


def run(parameters: TargetTest, inputs: Inputs) -> Results:
    results = Results()
    records = with_predictions(read_prior(inputs, "prior").filter(~IS_SITE_LINK), inputs, results)
    prior, declared = as_prior(records), declared_targets(inputs, records)
    candidates = {name: as_enzymes(records, each) for name, each in _candidates(parameters, declared).items()}
    prior.require_enzymes(target for targets in candidates.values() for target in targets)
    screen = read_screen(chosen_scores(parameters, inputs), declared, records, inputs, results)
    training = replace(training_of(parameters), update="paper", stop_early=False)

    def judge(named: list[tuple[str, Trial]]) -> list[tuple[str, Trial, Verdict]]:
        trials, search = [trial for _, trial in named], search_of(parameters)
        verdicts = try_targets(prior, screen, trials, search, training, parameters.size_penalty, parameters.seed)
        return [(*each, verdict) for each, verdict in zip(named, verdicts, strict=True)]

    groups = _groups(screen)
    real = judge([(name, Trial(drugs, targets)) for drugs in groups for name, targets in candidates.items()])
    reached = {trial.drugs for _, trial, verdict in real if verdict.reachable}
    if not reached:
        raise AnalysisError(
            f"No perturbed site of {listing(screen.drugs)} can be reached from any of {listing(candidates)}. "
            "Raise site_path_length, allow `predicted` records, or try other candidates."
        )
    results.note_each(
        "conditions with no perturbed site that any candidate can reach, not ranked",
        (screen.label(drugs) for drugs in groups if drugs not in reached),
    )
    names, rivals = list(candidates), list(candidates.values())
    winners: list[tuple[str, Trial]] = []
    p: dict[tuple[str, tuple[int, ...]], float] = {}
    for drugs in sorted(reached):
        contest = Contest(prior, screen.supposing(list(drugs), ()), search_of(parameters), rivals, parameters.seed)
        if parameters.permutations:
            p |= dict(zip(((name, drugs) for name in names), contest.p_values(parameters.permutations), strict=True))
        for shuffle in range(1, parameters.shuffles + 1):
            best = int(replace(contest, prior=shuffled_prior(prior, shuffle, parameters.seed)).scores().argmin())
            winners.append((f"{names[best]} (shuffled {shuffle})", Trial(drugs, rivals[best], shuffle)))
    rows = pl.DataFrame(
        [
            _row(screen, name, trial, verdict) | {"p": p.get((name, trial.drugs))}
            for name, trial, verdict in real + judge(winners)
            if trial.drugs in reached
        ],
        schema_overrides={"p": pl.Float64},
    )
    # A candidate that reaches nothing has the score of silence, which can beat that of a poor explanation.
    score = pl.when(pl.col("n_reachable") > 0).then("mean_score").otherwise(float("inf"))
    rows = rows.with_columns(rank=score.rank("min").over("condition")).sort("condition", "rank", "candidate")
    results.add(TARGET_RANKINGS, rows)
    results.note_each(
        f"conditions in which no candidate does better than chance (p above {SMALL_P})",
        rows.filter(pl.col("p").min().over("condition") > SMALL_P)["condition"].unique(maintain_order=True),
    )
    return results


def _candidates(parameters: TargetTest, declared: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
    """A list names single proteins. With none given, every set of targets in the treatments is a candidate."""
    given = parameters.candidates
    if isinstance(given, tuple):
        return {name: (name,) for name in given}
    candidates = given or {";".join(targets): targets for targets in declared.values()}
    if not candidates:
        raise AnalysisError("There is no target to test. Give `candidates`, or `targets` in the treatments.")
    return candidates


def _groups(screen: Screen) -> list[tuple[int, ...]]:
    """Drugs that are declared to share their targets are tested together, and the others alone."""
    return [
        drugs
        for experiment in screen.experiments
        for drugs in ([experiment.drugs] if experiment.targets else [(drug,) for drug in experiment.drugs])
    ]


def _row(screen: Screen, name: str, trial: Trial, verdict: Verdict) -> dict[str, object]:
    return {
        "condition": screen.label(trial.drugs),
        "candidate": name,
        "targets": ";".join(trial.targets),
        "is_shuffled": trial.shuffle > 0,
        "is_declared": not trial.shuffle and set(trial.targets) == set(screen.targets[trial.drugs[0]]),
        "mean_score": verdict.mean_score,
        "sd_mean_score": verdict.spread,
        "best_score": verdict.best_score,
        "path_length": verdict.path_length,
        "n_reachable": verdict.reachable,
        "n_direct": verdict.direct,
    }
