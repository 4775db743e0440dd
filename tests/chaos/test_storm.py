from tests.chaos import storm


def test_a_short_storm_breaks_no_guarantee(tmp_path):
    report = storm.run(tmp_path, seed=1, runs=28)
    assert report.is_clean, str(report)
    assert {effect["tool"] for effect in report.records.effects} >= {"note", "pay"}
