"""Views in the schema `latest` that join several tables. Their SQL keeps to what DuckDB 1.0 knows."""

from dataclasses import dataclass

from phosflow.schemas.table import Table, flag, integer, number, text


@dataclass(frozen=True)
class View:
    shape: Table
    """The name, the meaning and the columns, as for a table."""
    query: str


PROTEIN_EVIDENCE = View(
    Table(
        "protein_evidence",
        "What a study's current runs say of each protein. A feature with no known site stands for itself. "
        "A column is NULL where no run of its kind speaks of the protein.",
        (
            text("study", "The study."),
            text("protein", "The protein."),
            integer("n_kinds", "How many of network, response, logic and kinase activity point to it."),
            integer("n_network_parents", "Nodes with a selected edge to one of its features.", optional=True),
            integer("n_network_children", "Nodes with a selected edge from one of them.", optional=True),
            text("response_feature", "Its feature of highest VIP, in models that beat chance.", optional=True),
            text("phenotype", "What that model predicts.", optional=True),
            number("response_vip", "That VIP.", optional=True),
            number("response_coefficient", "That feature's coefficient.", optional=True),
            integer("target_rank", "Its best rank in `drug_targets`.", optional=True),
            text("target_action", "The action at that rank.", optional=True),
            text("target_path", "The path at that rank.", optional=True),
            integer("n_logic_paths", "Perturbed sites whose path in a logic network holds it.", optional=True),
            text("logic_path", "The surest of those paths.", optional=True),
            number("kinase_score", "Its activity score furthest from 0.", optional=True),
            text("kinase_condition", "The condition of that score.", optional=True),
            flag(
                "is_kinase_changed", "Whether its activity has an adjusted p of at most 0.05 anywhere.", optional=True
            ),
        ),
        key=("study", "protein"),
        owner=None,
    ),
    """
WITH sites AS (SELECT DISTINCT study, feature, protein FROM latest.feature_sites),
ends AS (
    SELECT e.study, unnest([e.target, e.source]) AS feature, unnest([e.source, NULL]) AS parent,
        unnest([NULL, e.target]) AS child
    FROM latest.edge_confidences e JOIN main.runs r ON r.run_id = e.run_id
    WHERE r.kind = 'network' AND e.is_selected
),
network AS (
    SELECT study, coalesce(protein, feature) AS protein,
        count(DISTINCT parent) AS n_network_parents, count(DISTINCT child) AS n_network_children
    FROM ends LEFT JOIN sites USING (study, feature)
    SEMI JOIN (SELECT study, node AS feature FROM latest.network_nodes WHERE node_type = 'feature') n
        USING (study, feature)
    GROUP BY 1, 2
),
response AS (
    SELECT study, coalesce(s.protein, feature) AS protein, feature AS response_feature, phenotype,
        vip AS response_vip, coefficient AS response_coefficient
    FROM latest.response_predictors JOIN latest.response_fits USING (study, analysis, method)
    LEFT JOIN sites s USING (study, feature)
    WHERE is_predictive
    QUALIFY row_number() OVER (PARTITION BY study, coalesce(s.protein, feature) ORDER BY vip DESC, feature) = 1
),
targets AS (
    SELECT study, coalesce(s.protein, feature) AS protein, "rank" AS target_rank, "action" AS target_action,
        path AS target_path
    FROM latest.drug_targets LEFT JOIN sites s USING (study, feature)
    QUALIFY row_number() OVER (PARTITION BY study, coalesce(s.protein, feature) ORDER BY "rank", analysis) = 1
),
steps AS (
    SELECT study, site, path, path_confidence, unnest(path_nodes) AS node
    FROM latest.logic_sites WHERE is_explained
),
logic AS (
    SELECT study, regexp_replace(node, '_[A-Z][0-9]+$', '') AS protein, count(DISTINCT site) AS n_logic_paths,
        first(path ORDER BY path_confidence DESC, path) AS logic_path
    FROM steps GROUP BY 1, 2
),
kinases AS (
    SELECT study, kinase AS protein, score AS kinase_score, condition AS kinase_condition,
        min(adj_p) OVER (PARTITION BY study, kinase) <= 0.05 AS is_kinase_changed
    FROM latest.kinase_activities
    QUALIFY row_number() OVER (PARTITION BY study, kinase ORDER BY abs(score) DESC, condition) = 1
)
SELECT *, CAST(n_network_parents IS NOT NULL AS BIGINT) + CAST(response_vip IS NOT NULL AS BIGINT)
    + CAST(n_logic_paths IS NOT NULL AS BIGINT) + CAST(coalesce(is_kinase_changed, false) AS BIGINT) AS n_kinds
FROM network FULL JOIN response USING (study, protein) FULL JOIN targets USING (study, protein)
FULL JOIN logic USING (study, protein) FULL JOIN kinases USING (study, protein)
""",
)

STATUS = View(
    Table(
        "status",
        "Whether each input and analysis was up to date when its study was last run. `phosflow status` also looks at "
        "the files as they are now.",
        (
            text("study", "The study."),
            text("section", "`dataset`, `prior`, `ode_model`, `gene_sets` or `analysis`."),
            text("name", "The name within the study."),
            text("status", "`current`, `stale` (made from earlier data), `rejected`, `held back` or `missing`."),
            text("detail", "Why it is not current.", optional=True),
        ),
        key=("study", "name"),
        owner=None,
    ),
    """
WITH RECURSIVE entries AS (
    SELECT study, section, unnest(json_keys(definition, heading)) AS name FROM latest.studies, (VALUES
        ('dataset', 'datasets'), ('prior', 'priors'), ('ode_model', 'ode_models'), ('gene_sets', 'gene_sets'),
        ('analysis', 'analyses')) sections(section, heading)
    UNION SELECT study, section, name FROM latest.pointers
),
behind(study, name, cause) AS (
    SELECT study, name, name FROM latest.input_status
    UNION
    SELECT p.study, p.name, b.cause FROM behind b JOIN latest.pointers p
        ON p.study = b.study AND list_contains(json_extract_string(p.sources, '$[*][1]'), b.name)
)
SELECT e.*,
    coalesce(i.status, CASE WHEN p.name IS NULL THEN 'missing' WHEN cause IS NULL THEN 'current' ELSE 'stale' END)
        AS status,
    coalesce(i.detail, 'It rests on the earlier version of ' || cause || '.') AS detail
FROM entries e
LEFT JOIN latest.input_status i USING (study, name)
LEFT JOIN (SELECT DISTINCT study, name FROM latest.pointers) p USING (study, name)
LEFT JOIN (SELECT study, name, min(cause) AS cause FROM behind GROUP BY study, name) b USING (study, name)
""",
)

VIEWS = (PROTEIN_EVIDENCE, STATUS)
