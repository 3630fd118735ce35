"""Analyse studies again from what the warehouse keeps, without their study files or data files.

Each plan is made from the newest state and never from the event that asked for it, so a request that comes twice,
or late, finds nothing to do.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

from phosflow.schemas.errors import PhosflowError, StudyError, suggest
from phosflow.schemas.study import Study
from phosflow.tasks.core.summary import Outcome, Summary
from phosflow.tasks.planning.plan import Bundle, Plan, Source
from phosflow.tasks.planning.scan import needed_names, stated_path
from phosflow.tasks.planning.stored_study import Overrides, stored_study
from phosflow.tasks.running.execute import Steps, execute
from phosflow.tasks.running.update import waiting_for_turn
from phosflow.warehouse.pointers import effective_moves
from phosflow.warehouse.reads import State, read_state, read_studies


def _remembered_bundles(study: Study, state: State) -> Iterator[Bundle]:
    """The study's inputs, with the newest content that any study has accepted from their paths."""
    for name, section in study.entries():
        if section != "analysis":
            sources = {}
            for role, file in study.files_of(name).items():
                path = stated_path(Path(str(state.path)), file)
                hashes = {Path(each): sha256 for each, sha256 in state.sightings.get(str(path), [])}
                sources[role] = Source(role, path, file, hashes, study.expectations_of(name, role))
            if all(source.hashes for source in sources.values()):
                yield Bundle(section, name, sources, study.control_of(name))


def _names_any(bundle: Bundle, paths: Sequence[str]) -> bool:
    return any(str(source.path) in paths for source in bundle.sources.values())


def lagging_paths(warehouse: Path, up_to_date: Sequence[str]) -> list[str]:
    """Paths whose newest content some study has not taken up, as after a `--direct` run or a lost event."""
    paths: set[str] = set()
    for name in set(read_studies(warehouse) if warehouse.exists() else ()) - set(up_to_date):
        state = read_state(warehouse, name)
        try:
            bundles = list(_remembered_bundles(stored_study(name, state), state))
        except StudyError:
            continue
        for bundle in bundles:
            is_behind = not bundle.is_accepted(state) or effective_moves(state.pointers, bundle.moves(state))
            if is_behind and not bundle.is_rejected(state):
                paths |= {str(source.path) for source in bundle.sources.values()}
    return sorted(paths)


def _plan(warehouse: Path, name: str, only: Sequence[str], overrides: Overrides, paths: Sequence[str]) -> Plan:
    state = read_state(warehouse, name)
    study = stored_study(name, state, overrides)
    bundles = [bundle for bundle in _remembered_bundles(study, state) if _names_any(bundle, paths)]
    one_offs = study.depending_on(overrides)
    wanted = list(only) or study.depending_on([*overrides, *(bundle.name for bundle in bundles)])
    needed = needed_names(study, wanted) if wanted or not paths else []
    analyses = [each for each in needed if each in study.analyses]
    return Plan(study, Path(str(state.path)), warehouse, bundles, analyses, one_offs=frozenset(one_offs))


def reanalyse(
    warehouse: Path,
    steps: Steps,
    study: str | None = None,
    only: Sequence[str] = (),
    overrides: Overrides | None = None,
    paths: Sequence[str] = (),
) -> list[Summary]:
    """Run what is stale in one study or in all, as after an upgrade.

    With `overrides` (parameters by analysis), run those analyses and what depends on them as one-offs. With
    `paths`, take up the newest content of those files, and run what depends on it.
    """
    names = read_studies(warehouse)
    if study is not None and study not in names:
        raise StudyError(f"{warehouse} has no study {study!r}. {suggest(study, names)}")
    if study is None and (only or overrides) and len(names) > 1:
        raise StudyError(f"Name the study whose analyses you mean. {suggest('', names)}")
    summaries = []
    for name in names if study is None else [study]:
        try:
            # A study that the paths do not concern is not waited for.
            if not paths or _plan(warehouse, name, (), {}, paths).bundles:
                with waiting_for_turn(warehouse, name):
                    summaries.append(execute(_plan(warehouse, name, only, overrides or {}, paths), steps))
        except PhosflowError as error:
            summaries.append(Summary(name, [Outcome("study", name, "failed", errors=[str(error)])]))
    return summaries
