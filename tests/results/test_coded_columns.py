"""`predict` on a column that is coded otherwise than in the fit."""

import pandas as pd
import pyreadstat
import pytest

import maxent_cli

SEXES = {1: "Male", 2: "Female"}


def sav(path, labels, **columns):
    pyreadstat.write_sav(pd.DataFrame(columns), str(path), variable_value_labels=labels)
    return str(path)


@pytest.fixture(
    params=['P(sex = "Female") = 0.6', "E[sex] = 1.6", {"margin": "sex", "target": {"Male": 0.4, "Female": 0.6}}],
    ids=str,
)
def weights(request, tmp_path):
    return maxent_cli.solve(
        {"support": sav(tmp_path / "fit.sav", {"sex": SEXES}, sex=[1, 2]), "constraints": [request.param]}
    )


@pytest.mark.parametrize("cells", [[1, 2], ["Male", "Female"], ["1.0", "Female"]], ids=str)
def test_a_labelled_column_is_matched_by_labels_or_codes(weights, cells):
    assert weights.predict({"sex": cells}).p.tolist() == pytest.approx([0.4, 0.6])


@pytest.mark.parametrize(
    "labels", [{1: "Mann", 2: "Frau"}, {2: "Male", 1: "Female"}], ids=["other words", "other codes"]
)
def test_another_files_labels_come_before_its_codes(weights, tmp_path, labels):
    new = sav(tmp_path / "new.sav", {"sex": labels}, sex=[*labels])
    assert weights.predict(new).p.tolist() == pytest.approx([0.4, 0.6])


def test_context_and_outcome_are_both_matched_by_codes(tmp_path):
    data = sav(
        tmp_path / "fit.sav",
        {"sex": SEXES, "y": {0: "No", 1: "Yes"}},
        sex=[1] * 4 + [2] * 4,
        y=[1, 1, 1, 0, 0, 0, 0, 1],
    )
    margin = {"margin": ["y", "sex"], "target": "observed"}
    fit = maxent_cli.solve({"support": {"y": "observed"}, "data": data, "given": ["sex"], "constraints": [margin]})
    assert fit.predict({"sex": [1, 2], "y": [1, 0]}).p_Yes.tolist() == pytest.approx([0.75, 0.25])


def test_digits_stored_as_text_are_numbers(tmp_path):
    margin = {"margin": "county", "target": {1: 0.7, 10: 0.3}}
    fit = maxent_cli.solve({"support": {"table": {"county": [1, 10]}}, "constraints": [margin]})
    assert fit.predict(sav(tmp_path / "new.sav", {}, county=["01", "10"])).p.tolist() == pytest.approx([0.7, 0.3])


@pytest.mark.parametrize(("fitted", "new"), [(["m", "f"], [1, 2]), (["m", "f"], ["man", "woman"]), ([1, 2], [10, 20])])
def test_a_column_of_which_nothing_is_known_gets_a_warning(fitted, new):
    fit = maxent_cli.solve({"support": {"table": {"sex": fitted}}, "constraints": [f"P(sex = {fitted[1]!r}) = 0.6"]})
    with pytest.warns(UserWarning, match="none of the values of `sex`"):
        fit.predict({"sex": new})
    # A value that no constraint names, but that the fit saw, is no surprise.
    assert fit.predict({"sex": fitted[:1]}).p.tolist() == pytest.approx([0.4])
