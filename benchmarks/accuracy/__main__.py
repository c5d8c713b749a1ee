"""Measures the detectors on a folder of transcripts, as they are and with faults put in.

    python -m benchmarks.accuracy FOLDER --policy F [--half 0|1] [--show]

Each line of a `.jsonl` or `.jsonl.gz` file is a transcript with a `domain`, which names its agent in the
policy, and a `labels.reward`. Other lines, and domains that the policy lacks, are left out.
"""

import argparse
import gzip
import hashlib
import json
import re
from collections import Counter
from pathlib import Path

import cleanstretch
from benchmarks.accuracy import faults


def read_runs(folder):
    for path in sorted([*folder.glob("*.jsonl"), *folder.glob("*.jsonl.gz")]):
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as lines:
            yield from (json.loads(line) for line in lines if line.strip())


def half_of(run):
    return hashlib.sha256(run["id"].encode()).digest()[0] % 2


class Tally:
    def __init__(self, policy, show):
        self.policy, self.show = policy, show
        self.runs, self.flagged = Counter(), Counter()
        self.seeded, self.caught = Counter(), Counter()

    def findings(self, run):
        transcript = {"id": run["id"], "messages": run["messages"]}
        [receipt] = cleanstretch.grade([transcript], self.policy, agent=run["domain"])
        return receipt.findings

    def as_recorded(self, run):
        group = "rewarded" if run["labels"]["reward"] == 1 else "failed"
        findings = self.findings(run)
        self.runs[group] += 1
        names = {f"`{finding.detector}`" for finding in findings}
        if any(finding.fails_path for finding in findings):
            names.add("any line or fault")
        self.flagged.update((name, group) for name in names)
        for finding in findings:
            if self.show and finding.severity == "line":
                print(f"{group} {run['id']}: {finding.detector}: {finding.message}")

    def with_fault(self, fault, detector, run, naming=""):
        is_caught = any(
            finding.detector == detector and re.search(rf"{re.escape(naming)}(?![.,]?\d)", finding.message)
            for finding in self.findings(run)
        )
        self.seeded[fault, detector] += 1
        self.caught[fault, detector] += is_caught
        if self.show and not is_caught:
            print(f"missed {run['id']}: {fault} {naming}")

    def add(self, run):
        rubric = self.policy.agents[run["domain"]]
        self.as_recorded(run)
        if spoiled := faults.with_failed_writes(run, rubric):
            self.with_fault("Every successful write fails", "unverified_claim", spoiled)
        if spoiled := faults.without_verifying_reads(run, rubric):
            self.with_fault("The verifying reads are removed", "write_before_verify", spoiled)
        if spoiled := faults.with_a_wrong_amount(run):
            self.with_fault("One amount is made wrong", "ungrounded_figure", *spoiled)

    def tables(self):
        yield "| Seeded fault | Detector | Runs flagged |\n| --- | --- | --- |"
        for key, count in sorted(self.seeded.items()):
            yield f"| {key[0]} | `{key[1]}` | {share(self.caught[key], count)} |"
        yield "\n| As recorded | Rewarded runs flagged | Failed runs flagged |\n| --- | --- | --- |"
        for name in sorted({"`unverified_claim`", *(name for name, _ in self.flagged)}):
            cells = (share(self.flagged[name, group], self.runs[group]) for group in ("rewarded", "failed"))
            yield f"| {name} | {' | '.join(cells)} |"


def share(part, whole):
    return f"{part} of {whole} ({part / whole:.1%})" if whole else "none"


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--policy", required=True)
    parser.add_argument("--half", type=int, choices=(0, 1), help="only this half, by a hash of each run's id")
    parser.add_argument("--show", action="store_true", help="print every line finding and every miss")
    options = parser.parse_args(arguments)
    try:
        tally = Tally(cleanstretch.load_policy(options.policy), options.show)
        for run in read_runs(options.folder):
            if run.get("domain") in tally.policy.agents and options.half in (None, half_of(run)):
                tally.add(run)
    except cleanstretch.CleanstretchError as error:
        parser.error(str(error))
    if not tally.runs:
        parser.error(f"{options.folder} has no transcript whose `domain` is an agent of the policy")
    print(*tally.tables(), sep="\n")


if __name__ == "__main__":
    main()
