"""Measures the detectors on a folder of transcripts, as they are and with faults put in.

    python -m benchmarks.accuracy FOLDER [--policy F] [--half 0|1] [--show]

Each line of a `.jsonl` or `.jsonl.gz` file is a transcript with a `domain`, which names its agent in the
policy, and a `labels.reward`. Other lines are left out. All runs are graded with no policy and under drafts.
Faults are put into those whose domain `--policy` has.
"""

import re
from collections import Counter

import cleanstretch
from benchmarks.accuracy import faults, unedited
from benchmarks.accuracy.runs import argument_parser, chosen_from, read_runs, receipt_of, succeeded
from benchmarks.accuracy.unedited import share


class Tally:
    def __init__(self, policy, show):
        self.policy, self.show = policy, show
        self.runs, self.flagged = Counter(), Counter()
        self.seeded, self.caught = Counter(), Counter()

    def findings(self, run):
        return receipt_of(run, self.policy).findings

    def as_recorded(self, run):
        group = "rewarded" if succeeded(run) else "failed"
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


def main(arguments=None):
    parser = argument_parser(__doc__, shows="what was missed, and what a successful run was flagged for")
    options = parser.parse_args(arguments)
    runs = read_runs(options.folder)
    chosen = chosen_from(runs, options)
    if not chosen:
        parser.error(f"{options.folder} has no transcript with a `domain`")
    try:
        tally = Tally(cleanstretch.load_policy(options.policy), options.show) if options.policy else None
        print(*unedited.tables(runs, chosen, options.show), sep="\n")
        for run in chosen:
            if tally and run["domain"] in tally.policy.agents:
                tally.add(run)
    except cleanstretch.CleanstretchError as error:
        parser.error(str(error))
    if tally and not tally.runs:
        parser.error(f"{options.folder} has no transcript whose `domain` is an agent of the policy")
    if tally:
        print("", *tally.tables(), sep="\n")


if __name__ == "__main__":
    main()
