"""The tables that hold what was ingested."""

from functools import partial

from phosflow.schemas import plates
from phosflow.schemas.table import Table, flag, integer, number, text

InputTable = partial(Table, owner="version_id")

FEATURE = text("feature", "One measured row: an antibody, a peptide or a site.")
SAMPLE = text("sample", "One measured column.")
CONDITION = text("condition", "The treatment or state that samples share.")
CELL_LINE = text("cell_line", "The cell line.", optional=True)
VALUE = number("value", "The value, on the file's scale, which `input_versions.scale` gives.")

WINDOW = text(
    "window",
    "The 15 residues centred on the site. `_` stands for a place beyond the protein's end, and `.` for an "
    "unknown residue.",
    optional=True,
)
SITE_ROLES = ("sites", "fasta")
"""The optional roles of a dataset that say more about its sites."""

MEASUREMENTS = InputTable(
    "measurements",
    "Measured values. A missing value has no row.",
    (FEATURE, SAMPLE, VALUE),
    key=("feature", "sample"),
    roles=("measurements",),
)

PROTEINS = InputTable(
    "proteins",
    "Total protein abundance. A missing value has no row.",
    (text("feature", "The protein, named as in the sites; a `;` list for a protein group."), SAMPLE, VALUE),
    key=("feature", "sample"),
    roles=("proteins",),
)

FEATURES = InputTable(
    "features",
    "Every feature of a file, also those with no value.",
    (FEATURE, integer("n_values", "The number of values that the feature has.")),
    key=("feature",),
    roles=("measurements", "contrasts"),
)

FEATURE_SITES = InputTable(
    "feature_sites",
    "The sites that a feature stands for.",
    (
        FEATURE,
        text(
            "site", "The site, written `PROTEIN_S123`. For a peptide that has not been placed, it is `PROTEIN_PEPtIDE`."
        ),
        text("protein", "The site's protein."),
        text("accession", "The protein's UniProt accession, where it is known.", optional=True),
        text("residue", "The amino acid, as one letter.", optional=True),
        integer("position", "The residue's position in the protein.", optional=True),
        text("organism", "The organism, where the study or the file tells it.", optional=True),
        WINDOW,
        text("peptide", "The peptide, if the file gave one, with this site in lower case.", optional=True),
        text(
            "other_sites", "The site in other proteins or isoforms, as a `;` list of `ACCESSION_S123`.", optional=True
        ),
        text("description", "The protein's name.", optional=True),
        number("localization", "The probability that the phosphate is on this residue.", optional=True),
    ),
    key=("feature", "site"),
    roles=("measurements", "contrasts", "sites"),
)

CONTRASTS = InputTable(
    "contrasts",
    "Fold changes that were computed elsewhere. A missing fold change has no row.",
    (
        FEATURE,
        CONDITION,
        number(
            "log2_fc", "The log2 fold change against the control. It is infinite if the feature appears or disappears."
        ),
        number("adj_p", "The p-value, adjusted for multiple testing.", optional=True, minimum=0, maximum=1),
    ),
    key=("feature", "condition"),
    roles=("contrasts",),
)

SAMPLES = InputTable(
    "samples",
    "The design. Without a sample sheet, each sample is its own condition.",
    (
        SAMPLE,
        CONDITION,
        number("time_min", "When the sample was taken, in minutes.", optional=True),
        text("batch", "A name shared by samples that were prepared or measured together.", optional=True),
        text(
            "block",
            "A name shared by repeated measurements of one biological sample, such as injections.",
            optional=True,
        ),
        CELL_LINE,
    ),
    key=("sample",),
    roles=("samples",),
)

SAMPLE_COVARIATES = InputTable(
    "sample_covariates",
    "The other columns of a sample sheet, such as a donor. An empty cell has no row.",
    (SAMPLE, text("covariate", "The column's heading."), text("value", "The cell, as text.")),
    key=("sample", "covariate"),
    roles=("samples",),
)

TREATMENTS = InputTable(
    "treatments",
    "The agents that were applied in each condition.",
    (
        CONDITION,
        text("agent", "A drug or stimulus."),
        number("dose", "The dose, in the file's unit. At dose 0 the agent is absent.", optional=True, minimum=0),
        number("dose_um", "The dose in micromolar, if the file gives a unit that can be converted.", optional=True),
        text("targets", "The proteins that the agent is known to act on, as a `;` list.", optional=True),
        number(
            "start_min",
            "The minute from which the agent acts. If this is empty, it acts from the beginning.",
            optional=True,
        ),
        number(
            "end_min",
            "The minute from which the agent no longer acts. If this is empty, it acts to the end.",
            optional=True,
        ),
    ),
    key=("condition", "agent"),
    roles=("treatments",),
)

VIABILITY = InputTable(
    "viability",
    "Viability by condition, or by agent and dose. Repeated rows are replicates; a missing value has no row.",
    (
        text("condition", CONDITION.doc, optional=True),
        CELL_LINE,
        text("agent", "The drug.", optional=True),
        number("dose_um", "The drug's dose, in micromolar.", optional=True, minimum=0),
        text("agent_2", "The second drug of a pair.", optional=True),
        number("dose_2_um", "The second drug's dose, in micromolar.", optional=True, minimum=0),
        number("viability", VALUE.doc),
        text("plate", "The plate. Raw signals are compared with the controls of their own plate.", optional=True),
        plates.HOURS,
    ),
    roles=("viability",),
)

PRIOR_EDGES = InputTable(
    "prior_edges",
    "Prior knowledge, one row for each record. Repeated records are evidence, and are kept.",
    (
        text("enzyme", "The kinase or phosphatase; in a `source`/`target` table, the source."),
        text("site", "The site that it acts on. NULL where the target is a whole protein.", optional=True),
        text("substrate", "The protein that it acts on."),
        text("enzyme_accession", "The enzyme's UniProt accession.", optional=True),
        text("substrate_accession", "The substrate's UniProt accession.", optional=True),
        text("residue", "The site's amino acid, as one letter.", optional=True),
        integer("position", "The site's position in the substrate.", optional=True),
        integer(
            "sign",
            "1 if the enzyme phosphorylates or activates, and -1 for the opposite. NULL if that is not stated.",
            optional=True,
        ),
        flag("is_predicted", "Whether the record is a prediction and not an observation."),
        number("confidence", "How sure the record is, where the file says so.", optional=True, minimum=0),
        text("database", "Where the record comes from.", optional=True),
        text("organism", "The organism, where the study or the file tells it.", optional=True),
        text("applies_to", "Another organism whose data the study lets it be used on.", optional=True),
        WINDOW,
    ),
    roles=("prior",),
)

ORTHOLOGUE_EDGES = InputTable(
    "orthologue_edges",
    "The records of a prior's other organisms, where the study names none. Kinase activities and enrichment use them.",
    PRIOR_EDGES.columns,
    roles=("prior",),
)

KINASE_MATRICES = InputTable(
    "kinase_matrices",
    "Kinases' measured preferences for the residues around a site.",
    (
        text("kinase", "The kinase."),
        text("acceptor", "`ST` or `Y`: the sites that the matrix is for."),
        integer("position", "The position, relative to the site."),
        text("residue", "The amino acid at that position."),
        number("log2_weight", "The kinase's preference for this residue. It is favoured if this is above 0."),
    ),
    key=("kinase", "acceptor", "position", "residue"),
    roles=("prior",),
)

PROTEIN_SEQUENCES = InputTable(
    "protein_sequences",
    "The entries of a dataset's FASTA.",
    (
        text("accession", "The UniProt accession, or else the first word of the header."),
        text("gene", "The gene symbol.", optional=True),
        text("description", "The protein's name.", optional=True),
        flag("is_reviewed", "Whether the entry is from Swiss-Prot."),
        text("sequence", "The amino acids."),
        text("organism", "The organism of nearly all entries.", optional=True),
    ),
    key=("accession",),
    roles=("fasta",),
)

SET_MEMBERS = InputTable(
    "set_members",
    "The genes or sites of each set of a GMT file.",
    (
        text("gene_set", "The set."),
        text("member", "The member as the file writes it, without its direction."),
        integer("sign", "1 if the set expects the member to rise, and -1 if to fall.", optional=True),
        text("protein", "The gene or protein.", optional=True),
        text("accession", "The member's name, if that is a UniProt accession.", optional=True),
        text("residue", "A site's amino acid.", optional=True),
        integer("position", "A site's position.", optional=True),
        WINDOW,
    ),
    key=("gene_set", "member"),
    roles=("gene_sets",),
)

ODE_MODELS = InputTable(
    "ode_models",
    "One row for each ODE model, which holds all of it.",
    (
        text("title", "The name that the model gives itself.", optional=True),
        integer("n_species", "The number of rows in `model_species`."),
        integer("n_reactions", "The number of reactions."),
        integer("n_events", "The number of events."),
        text("sbml", "The model, as SBML Level 3 Version 2."),
    ),
    roles=("ode_model",),
)

PETAB_PROBLEMS = InputTable(
    "petab_problems",
    "One row for each PEtab problem. Its model is in `ode_models`, under the same name.",
    (
        integer("format_version", "1 or 2."),
        integer("n_estimated", "The number of parameters to estimate."),
        integer("n_measurements", "The number of measurements."),
        text("problem", "The whole problem, in phosflow's own form."),
    ),
    roles=("ode_model",),
)

MODEL_NAME = text("name", "The readable name, or else the id.")
MODEL_ROLE = text("role", "`dynamic`, `constant`, or `rule` if an assignment rule defines it.")
MODEL_VALUE = number("value", "The value at time 0. NULL if a formula gives it.", optional=True)

MODEL_SPECIES = InputTable(
    "model_species",
    "A model's species, and its other quantities that have dynamics of their own.",
    (
        text("species", "The model's id."),
        MODEL_NAME,
        MODEL_ROLE,
        MODEL_VALUE,
        text("compartment", "Where the species is.", optional=True),
        flag("is_amount", "Whether its values are amounts, and not concentrations."),
    ),
    key=("species",),
    roles=("ode_model",),
)

MODEL_PARAMETERS = InputTable(
    "model_parameters",
    "A model's parameters and compartment sizes. A parameter `k` that is local to the reaction `v` is called `v_k`.",
    (text("parameter", "The model's id."), MODEL_NAME, MODEL_ROLE, MODEL_VALUE),
    key=("parameter",),
    roles=("ode_model",),
)

MODEL_REACTIONS = InputTable(
    "model_reactions",
    "A model's reactions.",
    (
        text("reaction", "The model's id."),
        MODEL_NAME,
        text("rate_law", "The reaction's rate, as a readable formula.", optional=True),
    ),
    key=("reaction",),
    roles=("ode_model",),
)

REACTION_SPECIES = InputTable(
    "reaction_species",
    "The edges of a model's reaction graph.",
    (
        text("reaction", "The reaction's id."),
        text("species", "The species' id."),
        text("role", "`reactant`, `product`, or `modifier` if only the rate law names it."),
        number("stoichiometry", "The stoichiometry. NULL for a modifier, or if a formula gives it.", optional=True),
    ),
    key=("reaction", "species", "role"),
    roles=("ode_model",),
)

TABLES = (
    ODE_MODELS,
    PETAB_PROBLEMS,
    MODEL_SPECIES,
    MODEL_PARAMETERS,
    MODEL_REACTIONS,
    REACTION_SPECIES,
    MEASUREMENTS,
    PROTEINS,
    FEATURES,
    FEATURE_SITES,
    CONTRASTS,
    SAMPLES,
    SAMPLE_COVARIATES,
    TREATMENTS,
    VIABILITY,
    *plates.TABLES,
    PROTEIN_SEQUENCES,
    PRIOR_EDGES,
    ORTHOLOGUE_EDGES,
    KINASE_MATRICES,
    SET_MEMBERS,
)
