"""The study file: which inputs there are, and which analyses to run on them."""

import codecs
from collections.abc import Collection, Iterator
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, PlainValidator, SerializeAsAny, field_validator, model_validator

from phosflow.schemas.analysis import Analysis, Name, OneOrMore, Settings, Use
from phosflow.schemas.errors import suggest
from phosflow.schemas.expectations import LabExpectation
from phosflow.schemas.kinds import kinds, parameters_of
from phosflow.schemas.organisms import organism_name
from phosflow.schemas.prepared import Normalization

Scale = Literal["linear", "log2", "log10", "ln"]
Organism = Annotated[Name, AfterValidator(organism_name)]


class InputFile(Settings):
    """A path, or a mapping with the path and reading options."""

    path: str = Field(min_length=1)
    encoding: str | None = None
    url: str | None = None
    sha256: str | None = Field(None, pattern=r"^[0-9a-f]{64}$")

    @model_validator(mode="before")
    @classmethod
    def _accept_path(cls, given: Any) -> Any:
        return {"path": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _check_address(self) -> Self:
        if self.url and not self.sha256:
            raise ValueError("a url needs the file's sha256, so that the study always gets the same data.")
        return self

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, encoding: str | None) -> str | None:
        if encoding is None:
            return None
        try:
            "a".encode(encoding)
        except LookupError:
            raise ValueError(f"{encoding!r} is no text encoding. Try utf-8, utf-16 or cp1252.") from None
        return codecs.lookup(encoding).name


class TableFile(InputFile):
    sheet: Name | None = None
    decimal: Literal[".", ","] | None = None
    columns: dict[Name, Name] = Field(default_factory=dict)
    ignore_columns: tuple[Name, ...] = ()


class SitesFile(TableFile):
    organism: Organism | None = None


class MeasurementsFile(SitesFile):
    scale: Scale | None = None
    orientation: Literal["samples_in_columns", "samples_in_rows"] | None = None
    min_localization: float = Field(0.75, ge=0, le=1)
    multiplicity: bool = False
    ratios: bool = False
    quantity: Literal["intensity", "ratio", "maxlfq", "normalized"] = "intensity"


class ContrastsFile(SitesFile):
    condition: Name | None = None


class ViabilityFile(TableFile):
    scale: Literal["fraction", "percent", "log2", "raw"] | None = None


class PriorFile(SitesFile):
    apply_to: Organism | None = None


class Dataset(Settings):
    SETTINGS: ClassVar = ("control", "normalize", "reference")
    """The keys that name no file."""

    measurements: MeasurementsFile | None = None
    proteins: MeasurementsFile | None = None
    contrasts: ContrastsFile | None = None
    sites: SitesFile | None = None
    fasta: InputFile | None = None
    samples: TableFile | None = None
    treatments: TableFile | None = None
    viability: ViabilityFile | None = None
    plates: TableFile | None = None
    plate_maps: TableFile | None = None
    plate_manifest: TableFile | None = None
    control: Name | None = None
    normalize: Normalization = "auto"
    reference: OneOrMore = ()

    def files(self) -> dict[str, InputFile]:
        return {role: value for role, value in self if isinstance(value, InputFile)}

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if not (self.measurements or self.contrasts or self.viability or self.plates):
            raise ValueError("a dataset needs measurements, contrasts, viability or plates.")
        if (self.plates or self.plate_maps or self.plate_manifest) and not (self.plates and self.plate_maps):
            raise ValueError("plates need both `plates`, the readings, and `plate_maps`.")
        if self.plates and self.viability:
            raise ValueError("give `viability` or `plates`, not both. Put one of them in a dataset of its own.")
        if self.proteins and not self.measurements:
            raise ValueError("proteins correct measurements, and this dataset has none.")
        for key in ("normalize",) * (self.normalize != "auto") + ("reference",) * bool(self.reference):
            if not self.measurements:
                raise ValueError(f"{key} applies to measurements, and this dataset has none. Remove it.")
        return self


def _parse_analysis(given: Any) -> Analysis:
    if not isinstance(given, dict) or "kind" not in given:
        raise ValueError(f"an analysis is a mapping with a kind. {suggest('', kinds())}")
    if given["kind"] not in kinds():
        raise ValueError(f"unknown kind {given['kind']!r}. {suggest(str(given['kind']), kinds())}")
    return parameters_of(given["kind"]).model_validate(given)


class ReportSettings(Settings):
    adj_p: float = Field(0.05, gt=0, le=1)
    log2_fc: float = Field(0, ge=0)
    simulated: bool = False


class Study(Settings):
    name: Name
    datasets: dict[Name, Dataset] = Field(default_factory=dict)
    priors: dict[Name, PriorFile] = Field(default_factory=dict)
    gene_sets: dict[Name, InputFile] = Field(default_factory=dict)
    ode_models: dict[Name, InputFile] = Field(default_factory=dict)
    analyses: dict[Name, SerializeAsAny[Annotated[Analysis, PlainValidator(_parse_analysis)]]] = Field(
        default_factory=dict
    )
    expectations: dict[Name, LabExpectation] = Field(default_factory=dict)
    notify: str | None = Field(None, pattern=r"^[a-z0-9-]+/[a-z0-9-]+$")
    report: ReportSettings = Field(default_factory=ReportSettings)

    @field_validator("datasets", "priors", "gene_sets", "ode_models", "expectations", "analyses", mode="before")
    @classmethod
    def _accept_empty(cls, given: Any) -> Any:
        return {} if given is None else given

    def entries(self) -> Iterator[tuple[str, str]]:
        """Each name with its section."""
        yield from ((name, "dataset") for name in self.datasets)
        yield from ((name, "prior") for name in self.priors)
        yield from ((name, "gene_sets") for name in self.gene_sets)
        yield from ((name, "ode_model") for name in self.ode_models)
        yield from ((name, "analysis") for name in self.analyses)

    def section_of(self, name: str) -> str:
        return dict(self.entries())[name]

    def control_of(self, name: str) -> str | None:
        return self.datasets[name].control if name in self.datasets else None

    def depending_on(self, names: Collection[str]) -> list[str]:
        """The analyses that are among these names or read one of them, however indirectly."""
        return [name for name in self.analyses if set(names) & set(self.needed_for([name]))]

    def files_of(self, name: str) -> dict[str, InputFile]:
        """The files of an input, by role."""
        if name in self.datasets:
            return self.datasets[name].files()
        return {self.section_of(name): {**self.priors, **self.gene_sets, **self.ode_models}[name]}

    def expectations_of(self, name: str, role: str) -> dict[str, LabExpectation]:
        return {key: each for key, each in self.expectations.items() if each.applies_to(name, role)}

    def uses_of(self, name: str) -> list[Use]:
        """What an analysis reads, each use naming its input directly and listing the roles to read."""
        uses = []
        for use in self.analyses[name].uses():
            if use.behind:
                behind = [other for other in self.needed_for([use.name]) if other in self.datasets]
                if not behind:
                    raise ValueError(f"analyses.{name}: {use.name!r} was not computed from a dataset.")
                use = replace(use, name=behind[0], behind=False)
            section = self.section_of(use.name)
            if section != "dataset":
                use = replace(use, roles=("run" if section == "analysis" else section,), optional=())
            elif use.either:
                given = [role for role in use.either if role in self.datasets[use.name].files()]
                use = replace(use, roles=(*use.roles, *(given or use.either[:1])))
            uses.append(use)
        return uses

    def needed_for(self, names: list[str]) -> list[str]:
        """The names and all that they depend on, each after what it reads."""
        graph: dict[str, list[str]] = {}
        waiting = list(names)
        for name in waiting:
            if name not in graph:
                graph[name] = [use.name for use in self.analyses[name].uses()] if name in self.analyses else []
                waiting += graph[name]
        return list(TopologicalSorter(graph).static_order())

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        what: dict[str, str] = {}
        for name, section in self.entries():
            if name in what:
                raise ValueError(f"the name {name!r} is used twice. Names are unique within a study.")
            what[name] = self.analyses[name].kind if section == "analysis" else section
        for name, analysis in self.analyses.items():
            for use in analysis.uses():
                if not use.behind and what.get(use.name) not in use.accepts:
                    fitting = [other for other in what if what[other] in use.accepts]
                    raise ValueError(
                        f"analyses.{name}.{use.slot}: {use.name!r} is no {' or '.join(use.accepts)} "
                        f"of this study. {suggest(use.name, fitting)}"
                    )
        try:
            self.needed_for(list(self.analyses))
        except CycleError as cycle:
            raise ValueError(f"analyses depend on each other: {' -> '.join(cycle.args[1])}.") from None
        return self

    @model_validator(mode="after")
    def _check_expectations(self) -> Self:
        for key, each in self.expectations.items():
            names = [*self.datasets, *self.priors]
            checked = [name for name in names if any(each.applies_to(name, role) for role in self.files_of(name))]
            if idle := [name for name in each.inputs if name not in checked]:
                raise ValueError(f"expectations.{key}: {idle[0]!r} is no input with a file of {each.table}.")
            if not checked:
                raise ValueError(f"expectations.{key}: no input has a file of {each.table}, so nothing is checked.")
        return self

    @model_validator(mode="after")
    def _check_roles(self) -> Self:
        for name in self.analyses:
            for use in self.uses_of(name):
                if dataset := self.datasets.get(use.name):
                    # Measurements may carry their own design, which shows only once they are read.
                    carried = ("samples", "treatments", "prepared") if dataset.measurements else ()
                    for role in use.roles:
                        if getattr(dataset, role, None) is None and role not in carried:
                            raise ValueError(f"analyses.{name} needs {role!r} in the dataset {use.name!r}.")
        return self
