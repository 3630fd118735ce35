"""The tables that say what is stored, where it came from and what is current."""

from phosflow.schemas.table import Column, Table, flag, integer, number, text

CREATED_AT = Column("created_at", "TIMESTAMP", "When the row was written, in UTC.")
NOTE_COLUMNS = (
    text("note", "What was dropped, filled in or otherwise worth knowing."),
    integer("count", "How many it concerns.", optional=True),
    text("examples", "The first few of them.", optional=True),
)

WAREHOUSE_FORMAT = Table(
    "warehouse_format",
    "One row: the layout of this file.",
    (
        integer("format_version", "A program refuses a file whose format is newer than its own."),
        text("layout_hash", "Hash of the table declarations that were last applied."),
        Column("tables", "JSON", "Names of the tables that phosflow owns. All others are left alone."),
    ),
    owner=None,
)

STUDIES = Table(
    "studies",
    "Each definition that a study has had. The newest is current.",
    (
        integer("revision", "Rises with every row."),
        text("study", "The study's name."),
        text("path", "The study file that holds the name."),
        Column("definition", "JSON", "The study, with defaults filled in. NULL: it was forgotten.", optional=True),
        Column("stated", "JSON", "Only what its file states. Reanalysis starts from this.", optional=True),
        CREATED_AT,
    ),
    owner=None,
)

POINTERS = Table(
    "pointers",
    "What each name in a study stands for. Rows are only added; the newest for a name and role is current.",
    (
        integer("revision", "Rises with every row."),
        text("study", "The study's name."),
        text("section", "`dataset`, `prior`, `ode_model` or `analysis`."),
        text("name", "The name within the study."),
        text("role", "The part of an input, such as `samples`; `run` for an analysis."),
        text("target", "A version or run id, or the control's name. NULL withdraws the name.", optional=True),
        Column("sources", "JSON", "The pointers that a run was made from. It is withdrawn when one moves."),
        CREATED_AT,
    ),
    owner=None,
)

INPUT_STATUS = Table(
    "input_status",
    "Each time that an input failed to be taken up, or was taken up again. `latest.input_status` has those that still "
    "fail, and whose results are therefore of earlier data.",
    (
        integer("revision", "Rises with every row."),
        text("study", "The study's name."),
        text("name", "The input's name."),
        text("status", "`rejected`, `missing`, `held back` or `current`."),
        text("detail", "Why."),
        CREATED_AT,
    ),
    owner=None,
)

FILE_SIGHTINGS = Table(
    "file_sightings",
    "What a path held when a study accepted it. Other studies that name the path are reanalysed from this.",
    (
        text("path", "The absolute path or pattern."),
        Column("files", "JSON", "The path and SHA-256 of each file."),
        Column("seen_at", "TIMESTAMP", "When the files were hashed, in UTC. The newest is current."),
    ),
    owner=None,
)

INPUT_VERSIONS = Table(
    "input_versions",
    "Each content that was ingested. A row with the role `dataset` stands for a combination of files, and one with "
    "the role `prepared` for a dataset's prepared measurements.",
    (
        text("role", "What the file was read as, such as `measurements`."),
        text("status", "`accepted` or `rejected`. A rejected version has findings and no data."),
        text("file_name", "The file's name when it was first ingested; for a pattern, a list.", optional=True),
        text("file_sha256", "SHA-256 of the file's bytes; for a pattern, a list.", optional=True),
        Column("options", "JSON", "The reading options; for a dataset, its versions and control."),
        text("layout", "The layout that was recognised, such as `wide`, `long` or `midas`.", optional=True),
        text("scale", "The scale of the stored values.", optional=True),
        Column("provides", "JSON", "The roles that the version can fill."),
        integer("n_rows", "Rows stored in the role's own table."),
        CREATED_AT,
    ),
    owner="version_id",
)

VERSION_READ = text("version_id", "The input version that was read.")

INPUT_READINGS = Table(
    "input_readings",
    "Each time that other bytes, options or code were used to read an input. Readings that give the same rows, in any "
    "order, share a version.",
    (
        VERSION_READ,
        text("file_sha256", "SHA-256 of the file's bytes; for a pattern, a list.", optional=True),
        CREATED_AT,
    ),
    owner="reading_id",
)

INPUT_NOTES = Table(
    "input_notes", "What reading or preparing an input left out or assumed, counted.", NOTE_COLUMNS, owner="version_id"
)

INPUT_NAMES = Table(
    "input_names",
    "Where a file first names each sample and condition, for checking the files of a dataset against each other.",
    (
        VERSION_READ,
        text("name_type", "`sample` or `condition`."),
        text("name", "The name."),
        text("file_name", "The file."),
        integer("row_number", "The row, counted from 1 as a spreadsheet shows it."),
        text("column_name", "The column, as the file spells it."),
    ),
    owner="reading_id",
)

VALIDATION_RESULTS = Table(
    "validation_results",
    "One row for each check that passed, and for each of the first 20 places where a check failed.",
    (
        text("check_name", "The check."),
        text("expectation", "The Great Expectations type that ran it.", optional=True),
        text("severity", "`error` rejects the version; `warning` does not."),
        flag("is_passed", "Whether the check passed."),
        integer("n_failures", "All the places where it failed."),
        text("file_name", "The file at fault.", optional=True),
        integer("row_number", "The row, counted from 1 as a spreadsheet shows it.", optional=True),
        text("column_name", "The column, as the file spells it.", optional=True),
        text("message", "What is wrong.", optional=True),
        text("remedy", "What to do.", optional=True),
    ),
    owner="version_id",
)

RUNS = Table(
    "runs",
    "Each analysis that was computed, or that failed.",
    (
        text(
            "request_id",
            "Hash of kind, parameters, inputs and code; the id of a run that succeeds.",
        ),
        text("kind", "The kind of analysis."),
        text("status", "`succeeded` or `failed`. A failed run has no result rows."),
        Column("parameters", "JSON", "The parameters, with defaults filled in and the seed."),
        text("code_id", "Hash of the source code and library versions that the kind depends on.", optional=True),
        integer("method_version", "Release 0.1.0 stored this number, and no `code_id`.", optional=True),
        Column("packages", "JSON", "Versions of Python, phosflow and the numerical libraries."),
        text("requested_by", "The study and analysis that first asked for it."),
        flag("is_one_off", "Whether it was first asked for with overrides, and so not made current."),
        Column("started_at", "TIMESTAMP", "When it started, in UTC."),
        number("seconds", "How long loading and computing took."),
        text("error", "Why it failed.", optional=True),
        flag("is_retryable", "Whether a failure was not the data's fault, and is tried again.", optional=True),
    ),
)

RUN_INPUTS = Table(
    "run_inputs",
    "Lineage: the input versions and earlier runs that a run read.",
    (
        text("slot", "The parameter that named the input, such as `dataset`."),
        text("role", "The part that was read; `run` for an earlier run."),
        text("input_id", "A version or run id, or the control's name."),
    ),
)

RUN_NOTES = Table("run_notes", "What a run dropped or filled in, counted, and what to distrust.", NOTE_COLUMNS)

TABLES = (
    WAREHOUSE_FORMAT,
    STUDIES,
    POINTERS,
    INPUT_STATUS,
    FILE_SIGHTINGS,
    INPUT_VERSIONS,
    INPUT_READINGS,
    INPUT_NOTES,
    INPUT_NAMES,
    VALIDATION_RESULTS,
    RUNS,
    RUN_INPUTS,
    RUN_NOTES,
)
