"""Guards that keep an accident, such as a copied folder or a truncated file, from replacing a study's results."""

import json
from pathlib import Path

from phosflow.schemas.errors import StudyError
from phosflow.schemas.ledger import INPUT_VERSIONS
from phosflow.tasks.planning.frames import is_scratch
from phosflow.tasks.planning.plan import Bundle, Plan
from phosflow.tasks.planning.scan import stated_path
from phosflow.tasks.planning.stored_study import stored_study
from phosflow.tasks.planning.study_file import load_study
from phosflow.warehouse.pointers import effective_moves
from phosflow.warehouse.reads import State, read_rows

LEAST_KEPT = 0.7
IF_MEANT = "If that is intended, run it once by hand: phosflow run {}"


def _still_claims(other: Path, name: str) -> bool:
    try:
        return other.is_file() and load_study(other).name == name
    except StudyError:
        return True


def _has_same_data(plan: Plan, state: State) -> bool:
    """Whether its files hold what the stored study's did, as after a move, or are those very files."""
    before = stored_study(plan.study.name, state)
    paths = {
        str(stated_path(Path(str(state.path)), file))
        for name, section in before.entries()
        if section != "analysis"
        for file in before.files_of(name).values()
    }
    known = {sha256 for path in paths for _, sha256 in state.sightings.get(path, [])}
    sources = [source for bundle in plan.bundles for source in bundle.sources.values()]
    return not known or all(str(each.path) in paths or set(each.hashes.values()) <= known for each in sources)


def check_claim(plan: Plan, state: State) -> None:
    """Refuse a study that takes over another's name with other data, or that loses many analyses in a scheduled run."""
    name, holder = plan.study.name, Path(state.path or plan.path)
    if holder != plan.path and not (holder.is_file() and holder.samefile(plan.path)):
        is_given_as_files = not (is_scratch(holder) or is_scratch(plan.path))
        if _still_claims(holder, name) or (is_given_as_files and not _has_same_data(plan, state)):
            raise StudyError(
                f"The name {name!r} belongs to {holder} in this warehouse. Give {plan.path} another name. If it "
                "is meant to replace that study, first run `phosflow forget` with the name."
            )
    before = json.loads(state.definition)["analyses"] if state.definition and plan.is_unattended else {}
    if len(plan.study.analyses) <= len(before) / 2 and len(plan.study.analyses) < len(before):
        raise StudyError(
            f"{plan.path} has {len(plan.study.analyses)} of its {len(before)} analyses left, so the file may be "
            f"incomplete. It was held back. {IF_MEANT.format(plan.path)}"
        )


def large_loss(plan: Plan, bundle: Bundle, state: State) -> str | None:
    """A warning if a new version has far fewer rows than the current one."""
    for move in effective_moves(state.pointers, bundle.moves(state)):
        old, source = state.pointers.get(move.key), bundle.sources.get(move.key.role)
        if source and move.key.name == bundle.name and move.target and old and old.target:
            versions = read_rows(plan.warehouse, INPUT_VERSIONS, [move.target, old.target])
            n_rows = {row["version_id"]: row["n_rows"] for row in versions}
            if n_rows[move.target] < LEAST_KEPT * n_rows[old.target]:
                return (
                    f"{source.path.name} has {n_rows[move.target]:,} records where it had {n_rows[old.target]:,}, "
                    f"so the file may be incomplete. {IF_MEANT.format(plan.path)}"
                )
    return None
