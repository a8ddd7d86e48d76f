from xml.etree import ElementTree

import pytest


def test_a_folder_gives_every_finding_and_a_count(maxent):
    result = maxent("check", ".")
    assert (result.code, result.err) == (2, "")
    assert result.out.index("broken.yaml:3:7") < result.out.index("impossible.yaml:3:5")
    assert result.out.endswith("2 of 4 problems failed\n")


def test_what_is_not_ours_is_skipped_and_nothing_is_checked_twice(maxent, folder):
    for name in ("work/.git", "work/node_modules", "work/env", "work/deep/er"):
        (folder / name).mkdir(parents=True)
        (folder / name / "a.yml").write_text("support: {x: 1..2}")
    (folder / "work/env/pyvenv.cfg").touch()
    (folder / "work/compose.yaml").write_text("services: {web: {image: x}}")
    (found,) = maxent("check", "work", "./work/deep/er/a.yml", "--json").objects
    assert (found["file"], found["status"], found["distribution"]) == ("work/deep/er/a.yml", "solved", None)


def test_finding_no_problem_is_an_error(maxent, folder):
    (folder / "empty").mkdir()
    result = maxent("check", "empty")
    assert result.code == 2
    assert "no problem file in empty" in result.err


@pytest.mark.parametrize("format", ["text", "github", "junit"])
def test_an_expected_failure_is_not_shown(maxent, folder, format):
    result = maxent(
        "check", "-", "--format", format, stdin=(folder / "impossible.yaml").read_text() + "expect: infeasible"
    )
    assert result.code == 0
    assert "infeasible" not in result.out


def test_without_solving(maxent):
    result = maxent("check", "die.yaml", "impossible.yaml", "--no-solve", "--json")
    assert (result.code, [each["status"] for each in result.objects]) == (1, [None, "infeasible"])


def test_github(maxent):
    assert maxent("check", "broken.yaml", "--format", "github").out.startswith("::error file=broken.yaml,line=3,col=7,")


def test_junit(maxent):
    suites = ElementTree.fromstring(maxent("check", ".", "--format", "junit").out)
    assert [suites.get(key) for key in ("tests", "failures", "errors")] == ["4", "1", "1"]
