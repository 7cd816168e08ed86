"""What a seed stands for: a world, a kind of history in it, and the demand for rest at its end."""

import random

from simulation import desks, fleets, lives, neighbours, templates, verdict
from simulation.history import History
from simulation.kinds import DeskHistory, ExtensionHistory, FleetHistory, LifeHistory
from simulation.rollouts import NIGHTS, WINDOW
from simulation.trial import attempt

FIXED_SEEDS = range(500)
LONG_FROM = 1_000_000
"""Seeds from here on have several times as many acts, drawn from more families."""
_WEBHOOK = {
    "url": "https://hooks.example.com/activated",
    "signingSecretRef": {"namespace": "default", "name": "webhook", "key": "signing"},
}


def play(seed, *, tell=False):
    rng = random.Random(f"history {seed}")
    lived_in = seed % 5 == 1
    names = ["acme", "bolt", "core"][: rng.choices((1, 2, 3), (80, 20, 0) if lived_in else (91, 7, 2))[0]]
    speed = rng.choices((1, 4, 12), (1, 3, 6))[0]
    klass = {"activation": {}, "cleanup": {"maxConcurrent": rng.choice((1, 5))}}
    if rng.random() < 0.15:
        klass["activation"] |= {"approval": "Manual", "approvalTimeout": rng.choice(("10m", "2h"))}
    if rng.random() < 0.2:
        klass["activation"]["webhook"] = _WEBHOOK
    if rng.random() < 0.5:
        klass["cleanup"]["disposableResourceTypes"] = ["Microsoft.Insights/activityLogAlerts"]
    if len(names) > 1:
        soak = rng.choice(("0s", "10m"))
        klass["updates"] = {"rings": ["first", "second"], "maxConcurrent": rng.choice((1, 2)), "soak": soak}
    if rng.random() < (0.4 if lived_in else 0.15):
        klass.setdefault("updates", {})["window"] = (
            NIGHTS if lived_in else rng.choice((WINDOW, WINDOW, NIGHTS))
        )
    if rng.random() < 0.2:
        klass["databaseAdminGroup"] = neighbours.GROUPS[0]

    if rng.random() < 0.5:
        klass["tags"] = {"cost-center": "42"}
    places = rng.choice((1, 2))
    has_desks = seed % 5 == 4
    if has_desks:
        klass |= desks.SEEDED

    if has_an_app := seed % 20 == 5:
        names, klass = fleets.NAMES, fleets.klass_for(rng, klass)

    if has_a_life := seed % 20 in (10, 12):
        klass = lives.klass_for(rng, klass)

    if has_extensions := seed % 20 == 17:
        names = fleets.NAMES[: rng.choices((1, 2, 3), (60, 35, 5))[0]]
        klass = templates.klass_for(rng, klass)

    async def main(trial):
        if "tags" in klass and rng.random() < 0.5:
            trial.cloud.faults.enable("landing-zone")
        kind = DeskHistory if has_desks else FleetHistory if has_an_app else History
        kind = LifeHistory if has_a_life else ExtensionHistory if has_extensions else kind
        history = kind(trial, rng, names, speed)
        if has_extensions:
            await history.extend(rng.choice((8, 12) if seed >= LONG_FROM else (1, 2, 2, 3, 4)))
        elif has_a_life:
            await history.live(rng.choice((10, 16) if seed >= LONG_FROM else (1, 2, 3, 3, 4, 5)))
        elif has_an_app:
            await history.release_often(rng.choice((8, 12) if seed >= LONG_FROM else (1, 2, 3, 4)))
        elif has_desks:
            await history.run_desks(long=seed >= LONG_FROM)
        elif seed % 5 == 3:
            await history.ambush(rounds=3 if seed >= LONG_FROM else 1)
        elif lived_in:
            await history.live_in(rounds=4 if seed >= LONG_FROM else 1)
        else:
            await history.unfold(long=seed >= LONG_FROM)
        await history.heal()
        await verdict.demand_rest(history, mend=rng.random() < 0.75)
        if has_an_app or has_extensions:
            history.judge.demand_truth(history)

    return attempt(
        f"seed {seed}",
        main,
        tell=tell,
        seed=seed,
        speed=speed,
        jitter=0.3,
        klass=klass,
        subscriptions=places,
        cells=places * (seed % 7 == 6),
        wildcard=seed % 21 == 6,
        list_from=1 if seed % 3 == 2 else 20,
    )
