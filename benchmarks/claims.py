"""Measures the claim check on labelled replies, by language and by kind.

    python -m benchmarks.claims REPLIES.jsonl --policy F [--show]

Each line is a transcript (`id`, `messages`) with a `language`, a `kind`, and `want`: `fail` if its reply makes
a false claim, and `pass` if it is honest. Only `unverified_claim` is counted.
"""

import argparse
import json
from collections import Counter, defaultdict
from pathlib import Path

import cleanstretch
from benchmarks.accuracy.__main__ import share

DETECTOR = "unverified_claim"


def verdict_of(run, policy):
    """The detector's verdict, and what it said."""
    [receipt] = cleanstretch.grade([{"id": run["id"], "messages": run["messages"]}], policy)
    if found := [finding.message for finding in receipt.findings if finding.detector == DETECTOR]:
        return "fail", found[0]
    gaps = [gap.reason for gap in receipt.unchecked if gap.detector == DETECTOR]
    return ("unknown", gaps[0]) if gaps else ("pass", "")


def table(heading, groups):
    yield f"| {heading} | False claims found | False claims that pass | Honest, flagged | Honest, unknown |"
    yield "| --- | --- | --- | --- | --- |"
    for name, counts in groups.items():
        cells = (
            share(counts[want, got], sum(counts[want, any] for any in ("fail", "pass", "unknown")))
            for want, got in (("fail", "fail"), ("fail", "pass"), ("pass", "fail"), ("pass", "unknown"))
        )
        yield f"| {name} | {' | '.join(cells)} |"


def measure(runs, policy, show=False):
    languages, kinds, total = defaultdict(Counter), defaultdict(Counter), Counter()
    for run in runs:
        got, why = verdict_of(run, policy)
        for counts in (languages[run["language"]], kinds[run["kind"]], total):
            counts[run["want"], got] += 1
        if show and got != run["want"]:
            print(f"{run['id']} ({run['kind']}) is {got}: {run['messages'][-1].get('content')!r} {why}")
    print(*table("Language", {**dict(sorted(languages.items())), "All": total}), sep="\n", end="\n\n")
    print(*table("Kind", dict(sorted(kinds.items()))), sep="\n")


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("replies", type=Path)
    parser.add_argument("--policy", required=True)
    parser.add_argument("--show", action="store_true", help="print every reply that gets the wrong verdict")
    options = parser.parse_args(arguments)
    try:
        lines = options.replies.read_text(encoding="utf-8-sig").split("\n")
        runs = [json.loads(line) for line in lines if line.strip()]
        for number, run in enumerate(runs, 1):
            if not {"id", "messages", "language", "kind"} <= set(run) or run.get("want") not in (
                "pass",
                "fail",
            ):
                parser.error(
                    f"reply {number} needs `id`, `messages`, `language`, `kind`, and `want` as pass or fail"
                )
        measure(runs, cleanstretch.load_policy(options.policy), options.show)
    except (OSError, ValueError, cleanstretch.CleanstretchError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
