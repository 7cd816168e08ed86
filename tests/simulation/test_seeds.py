import os
import subprocess
import sys
from pathlib import Path
from random import Random

import pytest

from simulation import seeds
from simulation.history import History
from simulation.trial import attempt


def test_the_first_seeds_break_no_invariant():
    for seed in seeds.FIXED_SEEDS[:25]:
        result = seeds.play(seed)
        assert not result.kind, f"{result}\nReplay it with: python tests/simulation --replay {seed}"


def command(*arguments, hash_seed="0"):
    return subprocess.run(
        [sys.executable, Path(__file__).parent, *arguments],
        env=os.environ | {"PYTHONHASHSEED": hash_seed},
        capture_output=True,
        text=True,
    )


@pytest.mark.long
def test_a_seed_tells_the_same_story_in_every_process():
    longest = max((seeds.play(seed, tell=True) for seed in range(5)), key=lambda result: len(result.story))
    for hash_seed in ("1", "2"):
        replay = command("--replay", longest.name.split()[1], hash_seed=hash_seed)
        assert replay.stdout == f"{longest}\n"


def test_the_command_runs_seeds_on_several_processes_and_says_what_they_reached():
    done = command("--seeds", "4", "--jobs", "2")
    assert done.returncode == 0, done.stderr
    assert "seeds: 4 runs, 0 violations" in done.stdout
    assert "Runs that reached each phase: " in done.stdout


def test_an_image_that_is_spoilt_twice_stays_under_its_first_fault():
    async def spoil_twice(trial):
        history = History(trial, Random(0), [], 1)
        history.spoil(":bad", "job-fails")
        [first] = trial.cloud.faults.active()
        await trial.wait(60)
        history.spoil(":bad", "job-fails")
        return [each is first for each in trial.cloud.faults.active()]

    assert attempt("spoilt twice", spoil_twice).value == [True]


@pytest.mark.parametrize("seed", [3725, 5605, 7470])
def test_a_seed_that_once_found_a_tenant_falsely_ready_is_clean(seed):
    result = seeds.play(seed)
    assert not result.kind, str(result)
