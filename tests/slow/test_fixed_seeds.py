from collections import Counter

from simulation import acts, fleets, lives, seeds, templates
from simulation.saboteur import Blow

PHASES = (
    *("Pending", "Provisioning", "AwaitingApproval", "Ready", "Updating", "Paused"),
    *("Failed", "CleaningUp", "Deleting", "NeedsIntervention"),
    *("Suspended", "Offboarded", "Erased", "Restoring"),
)


def test_the_fixed_seeds_break_no_invariant_and_reach_every_phase_act_and_blow():
    reached = Counter()
    for seed in seeds.FIXED_SEEDS:
        result = seeds.play(seed)
        assert not result.kind, f"{result}\nReplay it with: python tests/simulation --replay {seed}"
        reached += result.reached
    wanted = {f"phase {phase}" for phase in PHASES} | {f"blow {blow}" for blow in Blow}
    wanted |= {f"act {act.__name__}" for family in acts.FAMILIES for act in family}
    wanted |= {
        "act commit",
        "act decide",
        "act fail_webhook",
        "reason WaitingForRollout",
        "reason WaitingForWindow",
    }
    wanted |= {f"act {act.__name__}" for act in (*fleets.RELEASES, fleets.sign_up, fleets.remove_canary)}
    wanted |= {f"act {act.__name__}" for family in lives.ORDERS for act in family}
    wanted |= {
        f"act {act.__name__}"
        for act in (*templates.TEMPLATES, *templates.STRANGERS, templates.retire_extension)
    }
    assert not wanted - set(reached)
