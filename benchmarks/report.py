"""The figures held against their targets, as a Markdown table, and the plot of the burst."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure

Figures = dict[str, Any]


class Row(NamedTuple):
    measure: str
    target: str
    measured: str
    met: bool


def table(results: Figures) -> str:
    parts = {
        "onboarding": _onboarding,
        "burst": _burst,
        "cells": _cells,
        "release": _release,
        "fleet": _fleet,
    }
    rows = [row for part, rows_of in parts.items() if part in results for row in rows_of(results[part])]
    lines = [f"| {' | '.join(row[:3])} | {'met' if row.met else '**missed**'} |" for row in rows]
    return "\n".join(["| Measure | Target | Measured | Result |", "|---|---|---|---|", *lines])


def _onboarding(figures: Figures) -> Iterator[Row]:
    script = figures["script"]
    for name, kind, over_script, over_path, requests in (
        ("operator", "dedicated", 0.82, 1.07, 90),
        ("shared", "shared with a wildcard certificate", 0.5, 1.12, 65),
    ):
        ours = figures[name]
        ratio = ours["seconds"] / script["seconds"]
        yield Row(
            f"Time to Ready over the plain script, {kind} (simulated)",
            f"at most {over_script:.2f}",
            f"{ratio:.3f} ({ours['seconds']:.0f} s against {script['seconds']:.0f} s)",
            ratio <= over_script,
        )
        yield Row(
            "The same, over the longest chain of true dependencies",
            f"at most {over_path}",
            f"{ours['over_path']:.3f}; the chain is {ours['path_seconds']:.0f} s",
            ours["over_path"] <= over_path,
        )
        yield Row(
            "ARM requests for that onboarding",
            f"at most {requests}",
            f"median {ours['requests']:.0f}, most {ours['most_requests']}; script {script['requests']:.0f}",
            ours["requests"] <= requests,
        )


def _cells(figures: Figures) -> Iterator[Row]:
    yield Row(
        "Tenants in one subscription and region, applied at once (simulated)",
        "240; no 429",
        f"{figures['ready']} Ready in {figures['seconds']:,.0f} s; 429s: {figures['throttled']}",
        figures["ready"] >= 240 and not figures["throttled"],
    )


def _burst(figures: Figures) -> Iterator[Row]:
    ours, bound, throttled = figures["operator_seconds"], figures["bound_seconds"], figures["throttled"]
    yield Row(
        f"{len(figures['ready_at']['operator'])} Tenants at once, until the last is Ready (simulated)",
        "at most 1.15 times the bound; no 429",
        f"{ours / bound:.2f} times ({ours:,.0f} s against {bound:,.0f} s); 429s: {throttled}",
        ours <= 1.15 * bound and not throttled,
    )


def _release(figures: Figures) -> Iterator[Row]:
    small, large = figures["small"], figures["large"]
    yield Row(
        f"Kubernetes writes for each Tenant, in a release to {large['tenants']:,} (simulated)",
        f"at most 15, and no more than with {small['tenants']:,}",
        f"{large['writes']:.2f}, against {small['writes']:.2f}",
        large["writes"] <= min(15, small["writes"]),
    )
    growth = large["cpu_ms"] / small["cpu_ms"] - 1
    yield Row(
        f"CPU for each Tenant in it, simulator included, from {small['tenants']} to {large['tenants']:,}",
        "grows by at most 20%",
        f"{growth:+.0%} ({small['cpu_ms']:.0f} ms to {large['cpu_ms']:.0f} ms)",
        growth <= 0.2,
    )


def _over_the_watcher(measure: str, ours: float, watcher: float, form: str, most: float) -> Row:
    measured = f"{ours / watcher:.2f} times ({form.format(ours)} against {form.format(watcher)})"
    return Row(measure, f"at most {most} times the idle watcher's", measured, ours <= most * watcher)


def _fleet(figures: Figures) -> Iterator[Row]:
    small, large = figures["small"], figures["large"]
    size, span = f"{large['tenants']:,}", f"from {small['tenants']:,} to {large['tenants']:,}"
    writes = sum(value for each in (small, large) for name, value in each.items() if name.endswith("_writes"))
    reads = small["resync_reads"], large["sample_reads"] / large["tenants"]
    yield Row(
        "ARM reads for each Ready Tenant in a resync period",
        "at most 2.5; no write",
        f"{reads[0]:.2f} with {small['tenants']:,} (simulated), {reads[1]:.2f} with {size}; {writes} writes",
        not writes and max(reads) <= 2.5,
    )
    yield _over_the_watcher(f"Memory with {size}", large["mib"], large["watcher_mib"], "{:.0f} MiB", 1.5)
    cpu = large["idle_cpu_percent"]
    yield Row(f"CPU with {size}, idle", "at most 5% of a core", f"{cpu:.1f}%", cpu <= 5)
    yield Row(
        f"Apply to first ARM request with {size}, p99",
        "at most 500 ms",
        f"{large['apply_p99_ms']:.0f} ms; median {large['apply_median_ms']:.0f} ms",
        large["apply_p99_ms"] <= 500,
    )
    restart = f"Restart with {size}, until a new Tenant's first request"
    yield _over_the_watcher(restart, large["restart_seconds"], large["watcher_start_seconds"], "{:.1f} s", 3)
    before, after = small["onboarding_cpu_ms"], large["onboarding_cpu_ms"]
    yield Row(
        f"CPU per onboarding, simulator included, {span}",
        "grows by at most 20%",
        f"{after / before - 1:+.0%} ({before:.1f} ms to {after:.1f} ms)",
        after <= 1.2 * before,
    )
    for signal, limit in (("SIGTERM", 3), ("SIGKILL", 20)):
        seconds = large[f"{signal.lower()}_seconds"]
        measure = f"Work resumes after the leader's {signal}, with {size}"
        yield Row(measure, f"within {limit} s", f"{seconds:.1f} s", seconds <= limit)


def plot(burst: Figures, path: Path) -> None:
    figure = Figure(figsize=(7.5, 4), layout="constrained")
    axes = figure.subplots()
    for name, label, style in (
        ("path", "Critical path alone", {"color": "0.55", "linestyle": ":"}),
        ("bound", "Bound: path and rate limits", {"color": "0.25", "linestyle": "--"}),
        ("operator", "Operator", {"color": "tab:blue", "linewidth": 2}),
    ):
        minutes = [seconds / 60 for seconds in burst["ready_at"][name]]
        label = f"{label} (last at {minutes[-1]:.1f} min)"
        axes.step([0, *minutes], range(len(minutes) + 1), where="post", label=label, **style)
    axes.set(xlabel="Minutes since the apply (simulated)", ylabel="Tenants Ready", xlim=(0, None))
    axes.set_title(f"{len(minutes)} Tenants applied at once, in one DNS zone", loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper left", frameon=False)
    figure.savefig(path, dpi=110)
