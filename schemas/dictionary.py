"""The data dictionary, as Markdown: `make dictionary` writes it to docs/tables.md."""

from phosflow.schemas import inputs, ledger, prepared
from phosflow.schemas.catalog import all_tables
from phosflow.schemas.kinds import kinds, parameters_of
from phosflow.schemas.table import Table
from phosflow.schemas.views import VIEWS

INTRODUCTION = """\
# Tables

Generated from the declarations in `schemas/` by `make dictionary`. The same texts are stored as comments in
the warehouse. Each table of inputs or results has a view of the same name in the schema `latest`, with only
the current rows and with the columns `study` and `analysis`, `dataset` or `prior` added. A type with `?` may be NULL.
"""


def _section(table: Table) -> str:
    writers = [f"`{kind}`" for kind in kinds() if table in parameters_of(kind).tables]
    facts = [table.doc]
    if writers:
        facts.append(f"Written by {', '.join(writers)}.")
    if table.key:
        facts.append(f"Key: {', '.join(f'`{name}`' for name in (table.owner, *table.key) if name)}.")
    rows = [
        f"| `{column.name}` | {column.type}{'?' * column.optional} | {column.doc.replace('|', '&#124;')} |"
        for column in table.stored_columns
    ]
    return "\n".join(
        [f"### {table.name}\n", " ".join(facts), "\n| Column | Type | Meaning |\n|---|---|---|", *rows, ""]
    )


def dictionary() -> str:
    given = (*inputs.TABLES, *prepared.TABLES)
    results = [table for table in all_tables().values() if table not in (*given, *ledger.TABLES)]
    parts = [INTRODUCTION]
    views = [view.shape for view in VIEWS]
    sections = {"Inputs": given, "Results": results, "Views, only in `latest`": views, "Ledger": ledger.TABLES}
    for title, tables in sections.items():
        parts += [f"## {title}\n", *map(_section, tables)]
    return "\n".join(parts)


if __name__ == "__main__":
    print(dictionary(), end="")
