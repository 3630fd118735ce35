import pytest

import phosflow
from phosflow.schemas.errors import StudyError
from phosflow.tasks.planning.study_file import load_study

DATASET = "name: s\ndatasets:\n  d: {measurements: m.csv}\n"
LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{i}: &a{i} [{', '.join([f'*a{i - 1}'] * 9)}]\n" for i in range(1, 12))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name: s\ndataset: {}", "unknown key 'dataset'. Did you mean 'datasets'?"),
        (
            "name: s\ndatasets: {d: {measurements: {path: m, scal: log2}}}",
            "datasets.d.measurements: unknown key 'scal'",
        ),
        ("name: s\ndatasets: {d: {measurements: {path: m, scale: log}}}", "'log2', 'log10' or 'ln', not 'log'"),
        ("name: s\ndatasets: {d: {samples: s.csv}}", "needs measurements, contrasts, viability or plates"),
        ("datasets: {}", "name: this key is required"),
        (DATASET + "analyses: {n: {kind: netwrk}}", "Did you mean 'network'?"),
        (DATASET + "analyses: {n: {kind: network, dataset: d, component: 2}}", "Did you mean 'components'?"),
        (
            DATASET + "analyses: {n: {kind: network, dataset: d, components: 0}}",
            "analyses.n.components: Input should be",
        ),
        (
            DATASET + "analyses: {n: {kind: network, dataset: D}}",
            "this study has no dataset named 'D'. Did you mean 'd'?",
        ),
        (DATASET + "analyses: {d: {kind: network, dataset: d}}", "the name 'd' is used twice"),
        (DATASET + "  d: {measurements: other.csv}", "line 4: not valid YAML: the key 'd' is repeated"),
        ("name: s\ndatasets: {d: {contrasts: c}}\nanalyses: {n: {kind: network, dataset: d}}", "needs 'measurements'"),
        ("name: [s", "not valid YAML"),
        ("name: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("feature,s1\na,1", "is no study file"),
        ("name: " + "[" * 5000, "nested over"),
        (LAUGHS, "values"),
    ],
    ids=lambda value: value[-25:],
)
def test_a_mistake_is_refused_before_any_work(lab, text, message):
    with pytest.raises(phosflow.PhosflowError) as raised:
        phosflow.run(lab.write("study.yaml", text), warehouse=lab.warehouse, direct=True)
    assert message in str(raised.value)
    assert not lab.warehouse.exists()


def test_names_stay_text(lab):
    study = load_study(
        lab.write("s.yaml", "\ufeffname: 007\ndatasets:\n  15_3: {measurements: 1.10, control: no}\npriors:\n")
    )
    assert (study.name, study.datasets["15_3"].measurements.path, study.datasets["15_3"].control) == (
        "007",
        "1.10",
        "no",
    )


def test_an_absent_study_file_is_named(tmp_path):
    with pytest.raises(StudyError, match=r"absent\.yaml cannot be read"):
        load_study(tmp_path / "absent.yaml")
