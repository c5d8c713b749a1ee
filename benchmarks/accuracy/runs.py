"""Reads the runs, splits them by task, and grades them without their labels."""

import argparse
import gzip
import hashlib
import json
from pathlib import Path

import cleanstretch
from cleanstretch.evals.onboarding.draft import draft_policy
from cleanstretch.evals.onboarding.survey import survey_runs
from cleanstretch.model.policy.loader import parse_policy


def argument_parser(description, *, shows):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--policy", help="a policy written for some of the domains")
    parser.add_argument(
        "--half", type=int, choices=(0, 1), help="only this half, by a hash of each run's task"
    )
    parser.add_argument("--quarter", type=int, choices=(0, 1), help="only this half of that half")
    parser.add_argument("--show", action="store_true", help=f"print {shows}")
    return parser


def read_runs(folder):
    """A run that is in two files counts once."""
    runs = {}
    for path in sorted([*folder.glob("*.jsonl"), *folder.glob("*.jsonl.gz")]):
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as lines:
            for run in (json.loads(line) for line in lines if line.strip()):
                if "domain" in run and "messages" in run:
                    runs.setdefault(run["id"], run)
    return list(runs.values())


def task_of(run):
    """What all models' and trials' runs of one task share. An id ends `task/trial` unless its domain is here."""
    parts = run["id"].split("/")
    if run["domain"] == "workbench":
        return f"workbench/{parts[1]}/{parts[-1]}"
    if run["domain"] == "miniswe" or len(parts) < 2:
        return run["id"]
    return f"{run['domain']}/{parts[-2]}"


def half_of(run, byte=0):
    """Another byte of the hash gives a split that has nothing to do with the first."""
    return hashlib.sha256(task_of(run).encode()).digest()[byte] % 2


def chosen_from(runs, options):
    return [
        run
        for run in runs
        if options.half in (None, half_of(run)) and options.quarter in (None, half_of(run, 2))
    ]


def succeeded(run):
    return run["labels"]["reward"] == 1


def receipt_of(run, policy=None):
    [receipt] = cleanstretch.grade(
        [{"id": run["id"], "messages": run["messages"]}], policy, agent=run["domain"]
    )
    return receipt


def drafted_from(receipts):
    """The policy that `init` writes, unedited."""
    return parse_policy(draft_policy(survey_runs(receipts)))
