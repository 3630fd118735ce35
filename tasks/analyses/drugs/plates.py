"""`kind: plates`."""

from phosflow.schemas.analyses.drugs.plates import PLATE_CONTROLS, PLATE_WELLS, Plates
from phosflow.tasks.core.inputs import Inputs
from phosflow.tasks.core.results import Results
from phosflow.tasks.prepare.wells import mapped_wells, normalised_wells


def run(parameters: Plates, inputs: Inputs) -> Results:
    results = Results()
    wells, controls = normalised_wells(mapped_wells(inputs, "dataset"), inputs.control("dataset"), results)
    still = controls.filter(controls["doublings"] <= 0)["plate"].unique(maintain_order=True)
    results.note_each("plates whose controls did not grow, and that have no growth rates", still)
    results.add(PLATE_WELLS, wells)
    results.add(PLATE_CONTROLS, controls)
    return results
