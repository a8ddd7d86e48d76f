"""The row names that pandas and R write are no id and no level, unless nothing else names the rows."""

from pathlib import Path

import pytest

ZONES = {
    "clean": "zone,n\nSouth,100\nNorth,100\nEast,100\n",
    "pandas": ",zone,n\n0,South,100\n1,North,100\n2,East,100\n",
    "pandas twice": "Unnamed: 0,zone,n\n2,South,100\n0,North,100\n1,East,100\n",
    "R": '"","zone","n"\n"1","South",100\n"2","North",100\n"3","East",100\n',
}
TARGETS = {
    "wide": ("{margin: tenure, target: t.csv}", ",zone,own,rent\n0,North,90,10\n1,East,50,50\n2,South,20,80\n"),
    "long": (
        "{margin: tenure, target: t.csv}",
        ",zone,tenure,n\n0,North,own,90\n1,North,rent,10\n2,East,own,50\n3,East,rent,50\n4,South,rent,80\n5,South,own,20\n",
    ),
    "many": (
        "margins: t.csv",
        ",zone,what,level,n\n0,North,tenure,own,90\n1,North,tenure,rent,10\n2,East,tenure,own,50\n"
        "3,East,tenure,rent,50\n4,South,tenure,rent,80\n5,South,tenure,own,20\n",
    ),
}


def owners(maxent, zones, item, targets):
    Path("z.csv").write_text(zones)
    Path("t.csv").write_text(targets)
    head = "support: homes.csv\neach: z.csv\ntotal: each.n\nqueries:\n  own: Total[tenure = 'own']\n"
    Path("p.yaml").write_text(f"{head}constraints:\n- {item}")
    return {own["each"]: own["queries"]["own"]["value"] for own in maxent("solve", "p.yaml", "--json").objects}


@pytest.mark.parametrize("zones", ZONES.values(), ids=ZONES)
@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
def test_zones_meet_their_targets_by_name(maxent, zones, target):
    assert owners(maxent, zones, *target) == pytest.approx({"South": 20, "North": 90, "East": 50})


def test_row_names_that_are_labels_are_the_id(maxent):
    zones, targets = ",n\nSouth,100\nNorth,100\nEast,100\n", ",own,rent\nNorth,90,10\nEast,50,50\nSouth,20,80\n"
    found = owners(maxent, zones, "{margin: tenure, target: t.csv}", targets)
    assert found == pytest.approx({"South": 20, "North": 90, "East": 50})


def test_a_numeric_id_follows_row_numbers(maxent):
    zones, targets = ",code,n\n0,2,100\n1,0,100\n2,1,100\n", ",code,own,rent\n0,0,90,10\n1,1,50,50\n2,2,20,80\n"
    assert owners(maxent, zones, "{margin: tenure, target: t.csv}", targets) == pytest.approx({2: 20, 0: 90, 1: 50})


def test_row_names_that_are_codes_are_the_id_beside_a_column_of_amounts(maxent):
    zones, targets = ",n\n101,100\n102,200\n", ",own,rent\n102,150,50\n101,20,80\n"
    assert owners(maxent, zones, "{margin: tenure, target: t.csv}", targets) == pytest.approx({101: 20, 102: 150})
