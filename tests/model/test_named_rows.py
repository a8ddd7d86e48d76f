"""A row that looks like more header, or like a note, is data if the problem names its label."""

import pytest

from tests.model.solving import constraints, solved

STRAINS = "strain,dose,mutation\nWT,control,wild type\nM1,10,A12T\nM2,20,G5C\n"
FILMS = "film,n\nAlien,1\nUp,2\nMission: Impossible,\n"
SURVEY = 'id,Q1\nResponse ID,Drive?\n"{""ImportId"":""id""}","{""ImportId"":""Q1""}"\nR_1,Yes\nR_2,No\nR_3,No\n'


@pytest.mark.parametrize(
    ("table", "rest", "p"),
    [
        (STRAINS, constraints("{margin: strain, target: {WT: 0.5, M1: 0.3, M2: 0.2}}"), [0.5, 0.3, 0.2]),
        (STRAINS, "params: {kind: WT}\n" + constraints("P(strain = kind) = 0.5"), [0.5, 0.25, 0.25]),
        (FILMS, constraints("'P(film = \"Mission: Impossible\") = 0.5'"), [0.25, 0.25, 0.5]),
        (SURVEY, 'where: id != "Response ID"\n' + constraints('P(Q1 = "Yes") = 0.6'), [0.6, 0.2, 0.2]),
    ],
)
def test_a_named_row_is_data(folder, table, rest, p):
    (folder / "t.csv").write_text(table)
    assert [share for share in solved("support: t.csv\n" + rest).p if share > 0] == pytest.approx(p)


def test_a_name_is_no_label(folder):
    (folder / "t.csv").write_text("t,x\nmin,m\n0,1\n1,5\n2,9\n")
    answer = solved("support: t.csv\nparams: {m: 5}\n" + constraints("E[x] = m", "E[min(t, 5)] = 1"))
    assert answer.p == pytest.approx([1 / 3] * 3)
