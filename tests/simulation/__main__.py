"""Run seeds, the sweep or the pairs of crashes on all cores, or replay one run and tell its story."""

import argparse
import gc
import multiprocessing
import os
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path

# Run as a directory, only this file's own folder is on the path. The imports below need its parent.
sys.path.append(str(Path(__file__).resolve().parent.parent))

from simulation import seeds, sweep


def main():
    parser = argparse.ArgumentParser(prog="python tests/simulation", description=__doc__)
    parser.add_argument("--seeds", type=int, default=0, metavar="N", help="run N random histories")
    parser.add_argument("--first", type=int, default=0, metavar="SEED", help="the first of them (default 0)")
    parser.add_argument("--sweep", action="store_true", help="every fault at every write of each story")
    parser.add_argument("--pairs", action="store_true", help="every pair of crashes in failure with cleanup")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="only every Nth run")
    parser.add_argument("--replay", metavar="RUN", help="a seed, or a case such as update,crash-after@3")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="processes (default: one a core)")
    given = parser.parse_args()
    if given.replay:
        try:
            run = int(given.replay) if given.replay.isdecimal() else sweep.Case.parse(given.replay)
        except ValueError as problem:
            parser.error(str(problem))
        result = (seeds if isinstance(run, int) else sweep).play(run, tell=True)
        print(result)
        return bool(result.kind)
    if given.seeds < 0 or min(given.jobs, given.every) < 1 or not (given.seeds or given.sweep or given.pairs):
        parser.error(
            "give --sweep, --pairs, --replay, or --seeds with a positive number, and at least one job"
        )
    failed = False
    # A run makes much short-lived garbage, and each collection would walk all that was imported.
    gc.freeze()
    gc.set_threshold(50_000)
    # Since Python 3.14 the default is not to fork, and a worker could then not import this file.
    with multiprocessing.get_context("fork").Pool(given.jobs) as pool:
        if given.sweep:
            cases = [case for story in sweep.STORIES for case in sweep.singles(story)]
            failed |= _report("sweep", pool, cases[:: given.every])
        if given.pairs:
            pairs = pool.map(sweep.seconds_after, sweep.first_crashes("failure"))
            failed |= _report("pairs", pool, [case for cases in pairs for case in cases][:: given.every])
        if given.seeds:
            failed |= _report("seeds", pool, range(given.first, given.first + given.seeds, given.every))
    return failed


def _play(run):
    began = time.process_time()
    result = (seeds if isinstance(run, int) else sweep).play(run)
    return str(run), result.kind, result.detail, set(result.reached), time.process_time() - began


def _report(title, pool, runs):
    violations, reached, cpu = defaultdict(list), Counter(), 0
    for done, (name, kind, detail, seen, seconds) in enumerate(pool.imap(_play, runs, 8), 1):
        reached.update(seen)
        cpu += seconds
        if kind:
            violations[kind].append((name, detail))
            print(f"{name}: {kind}", file=sys.stderr)
        if done % 1000 == 0:
            print(f"{done} of {len(runs)}, {sum(map(len, violations.values()))} violations", file=sys.stderr)
    groups = defaultdict(list)
    for what, count in reached.most_common():
        group, _, name = what.partition(" ")
        groups[group].append(f"{name} {count}")
    for group, counts in sorted(groups.items()):
        print(f"Runs that reached each {group}: {', '.join(counts)}\n")
    for kind, found in violations.items():
        print(f"{kind}, in {len(found)}: {' '.join(name for name, _ in found[:20])}")
        for name, detail in found[:3]:
            print(f"  --replay {name}: {detail.splitlines()[-1][:300]}")
    total = sum(map(len, violations.values()))
    print(f"{title}: {len(runs)} runs, {total} violations, {1000 * cpu / len(runs):.0f} ms of CPU a run")
    return total > 0


if __name__ == "__main__":
    sys.exit(main())
