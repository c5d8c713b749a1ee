"""Damaged transcript files, all the way to a receipt."""

import json
from random import Random

import msgspec

from cleanstretch.grading.offline import grade
from cleanstretch.model.codec import RECEIPT
from cleanstretch.model.errors import InputError
from cleanstretch.model.policy.loader import load_policy
from tests.ingest.inputs.test_transcripts import ANTHROPIC, OPENAI
from tests.support.captures import SUPPORT_POLICY
from tests.support.mutations import mutate_bytes, mutate_document

FUZZ_ROUNDS = 150


def test_a_damaged_file_is_refused_or_gives_a_receipt_that_can_be_stored(tmp_path):
    random, policy, path = Random("transcripts"), load_policy(SUPPORT_POLICY), tmp_path / "chat.jsonl"
    graded = 0
    for number in range(FUZZ_ROUNDS):
        seed = {"id": "r", "case": "c", "outcome": True, "messages": [OPENAI, ANTHROPIC][number % 2]}
        for line in (
            json.dumps(mutate_document(random, seed)).encode(),
            mutate_bytes(random, json.dumps(seed).encode()),
        ):
            path.write_bytes(line)
            try:
                [receipt] = grade(path, policy, agent="support-agent")
            except InputError:
                continue
            graded += 1
            assert msgspec.json.encode(RECEIPT.decode(RECEIPT.encode(receipt))) == msgspec.json.encode(
                receipt
            )
    assert graded > FUZZ_ROUNDS / 10
