"""`kind: virtual_drugs`: dose curves of inhibitors, alone and in pairs, in the wild type and in mutants."""

from typing import Self

from pydantic import Field, model_validator

from phosflow.schemas.analyses.dynamics.simulating import (
    SIMULATION_FAILURES,
    SIMULATION_JOBS,
    Factors,
    Levels,
    Names,
    OfOutputs,
    expanded,
    range_of,
)
from phosflow.schemas.analysis import Name, Settings
from phosflow.schemas.errors import suggest
from phosflow.schemas.table import Table, number, text

DRUG_EFFECTS = Table(
    "drug_effects",
    "A feature of the outputs under each treatment, in the wild type and in each mutant.",
    (
        text("mutant", "The mutant, or `wild_type`."),
        text("drug", "The drug. NULL for the untreated run.", optional=True),
        number("dose", "The dose, in the unit of the drug's `ic50` or `kd`.", optional=True),
        text("drug_2", "The second drug of a pair.", optional=True),
        number("dose_2", "The second drug's dose.", optional=True),
        number("value", "The value of the feature that is scored."),
        number(
            "inhibition",
            "1 minus the value as a fraction of the same mutant's untreated value. NULL if the untreated value is 0.",
            optional=True,
        ),
        number("bliss_excess", "A pair's inhibition beyond independence. Above 0 is synergy.", optional=True),
        number("resistance", "The wild type's inhibition minus this mutant's.", optional=True),
        *range_of("inhibition"),
    ),
    key=("mutant", "drug", "dose", "drug_2", "dose_2"),
)


class VirtualDrug(Settings):
    inhibits: Names | None = None
    """Reactions or parameters, which are multiplied by 1 / (1 + (dose / ic50)^hill)."""
    ic50: float = Field(1, gt=0)
    """With `inhibits`: the dose that halves them."""
    hill: float = Field(1, gt=0, le=100)
    """With `inhibits`: the Hill coefficient."""
    binds: Names | None = None
    """In place of `inhibits`: species that bind the drug reversibly into an inert complex. The free drug stays at its
    dose from time 0 on."""
    kd: float = Field(1, gt=0)
    """With `binds`: the dissociation constant."""
    k_on: float | None = Field(None, gt=0)
    """With `binds`: the rate constant of binding, which is required."""
    doses: Levels | None = None
    """Numbers and ranges. By default there are 13 doses, from 0.01 to 10,000 times `ic50` or `kd`."""

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if (self.inhibits is None) == (self.binds is None):
            raise ValueError("a drug either `inhibits` reactions and parameters, or `binds` species. Give one of them.")
        if self.binds and (self.k_on is None or self.ic50 != 1 or self.hill != 1):
            raise ValueError("a drug that binds takes `k_on` and `kd`, and no `ic50` or `hill`.")
        if self.inhibits and (self.k_on is not None or self.kd != 1):
            raise ValueError("a drug that inhibits takes `ic50` and `hill`, and no `k_on` or `kd`.")
        if self.doses and expanded(self.doses)[0] < 0:
            raise ValueError("a dose cannot be negative.")
        return self

    def dose_levels(self) -> list[float]:
        """By default in half decades from a hundredth of `ic50` or `kd` to 10,000 times it."""
        if self.doses:
            return expanded(self.doses)
        return [float(f"{self.ic50 * self.kd * 10 ** (step / 2):.12g}") for step in range(-4, 9)]


class VirtualDrugs(OfOutputs):
    is_random = False
    tables = (DRUG_EFFECTS, SIMULATION_JOBS, SIMULATION_FAILURES)

    drugs: dict[Name, VirtualDrug] = Field(default_factory=dict, max_length=200)
    """The drugs, each under a name."""
    pairs: tuple[tuple[Name, Name], ...] = ()
    """Pairs of drugs to combine at all their doses, as `[[mek, raf]]`."""
    mutants: dict[Name, Factors] = Field(default_factory=dict)
    """Mutants, each a name with its `factors`: `{overexpressed: {EGFR: 10}}`."""
    feature: Name = "maxrate_either"
    """What is scored, as in `knockouts`."""

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if not (self.drugs or self.mutants):
            raise ValueError("there is nothing to test. Give `drugs` or `mutants`.")
        if "wild_type" in self.mutants:
            raise ValueError("`wild_type` names the model as it is. Give the mutant another name.")
        for name in (name for pair in self.pairs for name in pair if name not in self.drugs):
            raise ValueError(f"pairs: {name!r} is not one of the `drugs`. {suggest(name, self.drugs)}")
        if len({frozenset(pair) for pair in self.pairs if pair[0] != pair[1]}) < len(self.pairs):
            raise ValueError("pairs: list each pair once, with two different drugs.")
        return self
