"""The analysis `variation`. Every phosflow command imports this module, so it only names the parts."""

from phosflow.schemas.kinds import Kind

KINDS = [
    Kind(
        "variation",
        parameters="phosflow_variation.parameters:Variation",
        step="phosflow_variation.step:run",
        section="phosflow_variation.report:fill",
    )
]
