from rayising.inference.methods import ANALYSES
from rayising.studies.exercises import exercises


def test_warm_runs_the_features_that_are_named(cli):
    status, out, _ = cli("warm", "files", "correlations")
    assert (status, [line.partition(":")[0] for line in out.splitlines()]) == (0, ["files", "correlations"])
    status, _, err = cli("warm", "netwrk")
    assert (status, "Did you mean 'network'?" in err) == (2, True)
    assert {analysis.name for analysis in ANALYSES} < dict(exercises()).keys()
