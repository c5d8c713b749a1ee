"""Seeded damage to valid input, for fuzz tests."""

import copy

ODD_VALUES = [
    *(None, True, 0, -1, 1.5, 2**63, 10**400, float("nan"), float("inf"), "", " ", "x", "NaN", "1e999"),
    *("\ud83d", "é" * 16, "0" * 32, [], [None], [[]], ["x"], [{}], {}, {"values": None}, {"type": []}),
    *("user", "assistant", "tool", "tool_use", "tool_result", '{"a": "\\ud83d"}', "[" * 2000),
]


def mutate_bytes(random, data):
    data = bytearray(data)
    for _ in range(random.randint(1, 3)):
        at = random.randrange(len(data) + 1)
        data[at : at + random.choice([0, 1, 1, 1, 9])] = random.randbytes(random.choice([0, 1, 1, 1, 3]))
    return bytes(data)


def mutate_document(random, document):
    document = copy.deepcopy(document)
    for _ in range(random.randint(1, 3)):
        if places := list(_places(document)):
            holder, key = random.choice(places)
            if random.random() < 0.2:
                del holder[key]
            else:
                holder[key] = copy.deepcopy(random.choice(ODD_VALUES))
    return document


def _places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])
