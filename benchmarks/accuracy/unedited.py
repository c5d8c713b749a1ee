"""What a new user gets: verdicts with no policy, and under a draft that nobody has edited."""

from collections import Counter

from benchmarks.accuracy.runs import drafted_from, half_of, receipt_of, succeeded

NO_POLICY, OTHER_HALF, SAME_RUNS = "No policy", "Drafted from the other half", "Drafted from the runs graded"


def share(part, whole):
    return f"{part} of {whole} ({part / whole:.1%})" if whole else "none"


def graded(runs, chosen):
    """Gives (setting, run, receipt) for the chosen runs."""
    bare = {run["id"]: receipt_of(run) for run in runs}
    # A folder that holds one half is split again, so that no run is graded under a draft of its own task.
    byte = 0 if len({half_of(run) for run in runs}) == 2 else 1
    others = {
        side: drafted_from(bare[run["id"]] for run in rest)
        for side in (0, 1)
        if (rest := [run for run in runs if half_of(run, byte) != side])
    }
    own = drafted_from(bare[run["id"]] for run in chosen)
    for run in chosen:
        yield NO_POLICY, run, bare[run["id"]]
        other = others.get(half_of(run, byte))
        if other and run["domain"] in other.agents:
            yield OTHER_HALF, run, receipt_of(run, other)
        yield SAME_RUNS, run, receipt_of(run, own)


def tables(runs, chosen, show):
    paths, found = Counter(), Counter()
    for setting, run, receipt in graded(runs, chosen):
        for domain in (run["domain"], "all"):
            paths.update((setting, domain, succeeded(run), path) for path in (receipt.path, "any"))
        found.update(
            {
                (finding.detector, setting, succeeded(run))
                for finding in receipt.findings
                if finding.fails_path
            }
        )
        if show and succeeded(run):
            reasons = [f"{one.detector}: {one.message}" for one in receipt.findings if one.fails_path]
            for reason in reasons + [f"{gap.detector}: {gap.reason}" for gap in receipt.unchecked]:
                print(f"{setting}: successful {run['id']}: {reason}")
    settings = (NO_POLICY, OTHER_HALF, SAME_RUNS)
    yield "| Policy | Runs | Failed runs flagged | Successful runs: failed | unknown | passed |"
    yield "| --- | --- | --- | --- | --- | --- |"
    for setting in settings:
        for domain in (*sorted({run["domain"] for run in runs}), "all"):
            columns = ((False, "fail"), (True, "fail"), (True, "unknown"), (True, "pass"))
            cells = (
                share(paths[setting, domain, good, path], paths[setting, domain, good, "any"])
                for good, path in columns
            )
            yield f"| {setting} | {domain} | {' | '.join(cells)} |"
    yield f"\n| Failed / successful runs flagged by | {' | '.join(settings)} |\n| --- | --- | --- | --- |"
    for detector in sorted({key[0] for key in found}):
        cells = (
            f"{found[detector, setting, False]} / {found[detector, setting, True]}" for setting in settings
        )
        yield f"| `{detector}` | {' | '.join(cells)} |"
