import tomllib

from tests.support.running import ROOT


def test_each_planted_bug_still_has_its_place_in_the_source():
    plants = tomllib.loads((ROOT / "tests/simulation/plants.toml").read_text())
    edits = [(name, file, old) for name, plant in plants.items() for file, old, _ in plant["edits"]]
    assert [name for name, file, old in edits if (ROOT / "qualify" / file).read_text().count(old) != 1] == []
