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
    """The file, relative to the study file. A pattern such as `plex_*.csv` reads all its files as one input."""
    encoding: str | None = None
    """The text's encoding, if it is not UTF-8, UTF-16 or cp1252: for example `shift_jis`, `cp1250` or `mac_roman`."""
    url: str | None = None
    """An address from which the file is downloaded if `path` does not exist."""
    sha256: str | None = Field(None, pattern=r"^[0-9a-f]{64}$")
    """The file's checksum, which is required with `url`."""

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
            raise ValueError(f"{encoding!r} is not a text encoding. Try utf-8, utf-16 or cp1252.") from None
        return codecs.lookup(encoding).name


class TableFile(InputFile):
    sheet: Name | None = None
    """The worksheet to read, if several of them would fit."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, if the file leaves a number such as `1,234` in doubt."""
    columns: dict[Name, Name] = Field(default_factory=dict)
    """The file's own heading for each column that phosflow looks for, as `{feature: Gene}`."""
    ignore_columns: tuple[Name, ...] = ()
    """The headings of columns to leave out."""


class SitesFile(TableFile):
    organism: Organism | None = None
    """A name such as `mouse`, or a taxon such as 10090. By default it is read from the file. For a prior, only this
    organism's records are used."""


class MeasurementsFile(SitesFile):
    scale: Scale | None = None
    """The scale of the values. Without it, values that are never negative and exceed 1,000 are taken as linear, and any
    other table is refused."""
    orientation: Literal["samples_in_columns", "samples_in_rows"] | None = None
    """Whether the samples of a matrix are its columns or its rows. By default the headings decide."""
    min_localization: float = Field(0.75, ge=0, le=1)
    """Sites with a lower localisation probability are removed."""
    multiplicity: bool = False
    """Keep singly and multiply phosphorylated peptides apart, as `_M1`, `_M2` and `_M3` (MaxQuant and Spectronaut)."""
    ratios: bool = False
    """The values are ratios to a control that is not in the table."""
    quantity: Literal["intensity", "ratio", "maxlfq", "normalized"] = "intensity"
    """Which columns to read: `ratio` for MaxQuant's normalised SILAC ratios, `maxlfq` for FragPipe's MaxLFQ, or
    `normalized` for Proteome Discoverer's normalised abundances."""


class ContrastsFile(SitesFile):
    condition: Name | None = None
    """The name for the comparison, in a table that holds only one. By default it is `treated`."""


class ViabilityFile(TableFile):
    scale: Literal["fraction", "percent", "log2", "raw"] | None = None
    """The scale of the values. Without it, values that are never negative are taken as fractions if the largest is
    within half of 1, or as percentages if it is within half of 100. Any other table is refused."""


class PriorFile(SitesFile):
    apply_to: Organism | None = None
    """Another organism whose sites may match this prior by gene and position alone."""


class Dataset(Settings):
    SETTINGS: ClassVar = ("control", "normalize", "reference")
    """The keys that name no file."""

    measurements: MeasurementsFile | None = None
    """The measured intensities or ratios: a search engine's table, or a plain one."""
    proteins: MeasurementsFile | None = None
    """Total protein abundance, laid out like `measurements`, with the protein as the feature."""
    contrasts: ContrastsFile | None = None
    """Fold changes that were computed elsewhere, such as a table from limma."""
    sites: SitesFile | None = None
    """A table that gives the sites of each feature, for data that do not name them."""
    fasta: InputFile | None = None
    """The protein sequences, which give sequence windows and place peptides on their proteins."""
    samples: TableFile | None = None
    """The sample sheet. Without one, each sample is a condition of its own."""
    treatments: TableFile | None = None
    """The drugs and stimuli of each condition."""
    viability: ViabilityFile | None = None
    """Viability by condition, or by drug and dose."""
    plates: TableFile | None = None
    """A plate reader's raw files, in place of `viability`."""
    plate_maps: TableFile | None = None
    """What each well of the plates held, with one map in each file."""
    plate_manifest: TableFile | None = None
    """The map, cell line and duration of each plate. It is not needed if there is one map, or if the maps are named
    like their plates."""
    control: Name | None = None
    """The name of the control condition."""
    normalize: Normalization = "auto"
    """How the measurements are normalised, for all analyses."""
    reference: OneOrMore = ()
    """The pooled channel that links the plexes, as its condition or as a list of samples."""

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
            raise ValueError(
                "`proteins` only serve to correct `measurements`, and this dataset has none. Add them, or give "
                "the proteins as `measurements`."
            )
        for key in ("normalize",) * (self.normalize != "auto") + ("reference",) * bool(self.reference):
            if not self.measurements:
                raise ValueError(f"{key} applies to measurements, and this dataset has none. Remove it.")
        return self


def _parse_analysis(given: Any) -> Analysis:
    if not isinstance(given, dict) or "kind" not in given:
        raise ValueError(
            "each analysis needs a kind, as in `changes: {kind: differential, dataset: data}`. "
            f"{suggest('', kinds())}"
        )
    if given["kind"] not in kinds():
        raise ValueError(f"unknown kind {given['kind']!r}. {suggest(str(given['kind']), kinds())}")
    return parameters_of(given["kind"]).model_validate(given)


class ReportSettings(Settings):
    adj_p: float = Field(0.05, gt=0, le=1)
    """The adjusted p-value up to which the report calls a change, a kinase or a set significant."""
    log2_fc: float = Field(0, ge=0)
    """The smallest log2 fold change that the report counts as a change."""
    simulated: bool = False
    """Label the report as showing simulated data."""


class Study(Settings):
    name: Name
    """The study's name, which must be unique in its warehouse."""
    datasets: dict[Name, Dataset] = Field(default_factory=dict)
    """The experiments, each under a name of your choice."""
    priors: dict[Name, PriorFile] = Field(default_factory=dict)
    """Files of known kinase-substrate records or known networks, each under a name."""
    gene_sets: dict[Name, InputFile] = Field(default_factory=dict)
    """GMT files with sets of genes or of sites, each under a name."""
    ode_models: dict[Name, InputFile] = Field(default_factory=dict)
    """SBML or Antimony models, PEtab problems or `builtin:egf_mapk`, each under a name."""
    analyses: dict[Name, SerializeAsAny[Annotated[Analysis, PlainValidator(_parse_analysis)]]] = Field(
        default_factory=dict
    )
    """What to compute. Each analysis has a name, a `kind` and that kind's parameters."""
    expectations: dict[Name, LabExpectation] = Field(default_factory=dict)
    """Your own checks of the input files, each under a name."""
    notify: str | None = Field(None, pattern=r"^[a-z0-9-]+/[a-z0-9-]+$")
    """A Prefect notification block, as `slack-webhook/lab-alerts`, to which scheduled runs report their failures."""
    report: ReportSettings = Field(default_factory=ReportSettings)
    """The thresholds of the report. Changing them repeats no analysis."""

    @field_validator("datasets", "priors", "gene_sets", "ode_models", "expectations", "analyses", mode="before")
    @classmethod
    def _accept_empty(cls, given: Any) -> Any:
        return {} if given is None else given

    def models(self) -> dict[str, InputFile]:
        """`ode_models`, and those that analyses name by their paths."""
        paths = (path for analysis in self.analyses.values() for path in analysis.model_files())
        return self.ode_models | {path: InputFile(path=path) for path in paths if path not in self.ode_models}

    def entries(self) -> Iterator[tuple[str, str]]:
        """Each name with its section."""
        yield from ((name, "dataset") for name in self.datasets)
        yield from ((name, "prior") for name in self.priors)
        yield from ((name, "gene_sets") for name in self.gene_sets)
        yield from ((name, "ode_model") for name in self.models())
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
        return {self.section_of(name): {**self.priors, **self.gene_sets, **self.models()}[name]}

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
                        f"analyses.{name}.{use.slot}: this study has no {' or '.join(use.accepts)} named "
                        f"{use.name!r}. {suggest(use.name, fitting)}"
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
                raise ValueError(f"expectations.{key}: {idle[0]!r} is not an input that has the table {each.table}.")
            if not checked:
                raise ValueError(
                    f"expectations.{key}: no input has the table {each.table}, so nothing would be checked."
                )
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
