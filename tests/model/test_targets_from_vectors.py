"""R's named vectors and pandas' Series have their levels in a column without a heading."""

import pytest

from tests.model.solving import errors, solved

MARGIN = "support: {sex: [f, m]}\nconstraints: [{margin: sex, target: t.csv}]\n"


@pytest.mark.parametrize("text", ['"","x"\n"m",0.3\n"f",0.7\n', ",proportion\nm,0.3\nf,0.7\n"])
def test_row_names_are_the_levels(folder, text):
    (folder / "t.csv").write_text(text)
    assert solved(MARGIN).p == pytest.approx([0.7, 0.3])


def test_row_numbers_do_not_stand_in_for_a_misnamed_column(folder):
    (folder / "t.csv").write_text('"","gender","share"\n"1",2,0.3\n"2",1,0.7\n')
    [error] = errors(MARGIN.replace("[f, m]", "[1, 2]"))
    assert "no column `sex`" in error.message
