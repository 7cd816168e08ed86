import pytest

from simulation import seeds, sweep
from simulation.planted import BUGS


@pytest.mark.parametrize("name", BUGS)
def test_a_planted_bug_is_caught_by_a_run_that_is_clean_without_it(name):
    bug = BUGS[name]
    if isinstance(bug.witness, str):
        story, _, fault = bug.witness.partition(",")
        struck = [case for case in sweep.singles(story) if case.strikes[0][1] == fault]
        play, runs = sweep.play, struck or [sweep.Case(story)]
    else:
        # A change to the operator shifts what a seed meets. The witness only shortens the search.
        play, runs = seeds.play, [bug.witness, *seeds.FIXED_SEEDS]
    with pytest.MonkeyPatch.context() as monkeypatch:
        bug.plant(monkeypatch)
        caught = next((run for run in runs if play(run).kind in bug.kinds), None)
    assert caught is not None, f"no run showed {bug.kinds}"
    print(f"{name} is caught by {caught}")
    clean = play(caught)
    assert not clean.kind, str(clean)
