"""The built-in kinds of analysis. They are registered through the same entry point as those of other packages."""

from phosflow.schemas.kinds import Kind

FAMILIES = {
    "changes": ("differential", "gmm"),
    "kinases": ("kinase_activity", "enrichment"),
    "exploration": ("explore",),
    "networks": ("network", "compare", "predict"),
    "logic": ("logic", "target_test"),
    "response": ("response", "targets"),
    "drugs": ("plates", "dose_response", "synergy"),
    "dynamics": ("simulate", "dynamic_clusters", "encoding", "knockouts", "robustness", "virtual_drugs", "fit"),
}

KINDS = [
    Kind(
        name,
        parameters=f"phosflow.schemas.analyses.{family}.{name}:{name.title().replace('_', '')}",
        step=f"phosflow.tasks.analyses.{family}.{name}:run",
        section=f"phosflow.tasks.analyses.{family}.{name}_report:fill",
    )
    for family, names in FAMILIES.items()
    for name in names
]
