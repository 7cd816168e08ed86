"""A sample. `python tests/simulation --sweep --pairs` has every case and every pair."""

import pytest

from simulation import sweep


@pytest.mark.parametrize("story", sweep.STORIES)
def test_a_fault_at_a_write_ends_as_the_run_without_faults(story):
    sweep.demand_clean(list(sweep.singles(story))[::157])


def test_a_second_crash_early_in_the_recovery_changes_nothing():
    firsts = sweep.first_crashes("failure")[::29]
    sweep.demand_clean(case for first in firsts for case in sweep.seconds_after(first)[:3])
