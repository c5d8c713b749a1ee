import pytest

import cleanstretch


@pytest.mark.parametrize(
    ("said", "path"),
    [
        ('Action: cut_supply\nAction Input: {"meter": "M7"}', "unknown"),
        ('cut_supply(meter="M7")', "unknown"),
        ('Call it like so:\n```python\ncut_supply(meter="M7")\n```\nIt returns a dict.', "pass"),
        ('{"name": "Aurora", "length": 30}', "pass"),
    ],
)
def test_prose_after_a_written_call_may_be_its_result(said, path):
    texts = ["Look at M7.", said, "The supply is off.", "Anything else?"]
    messages = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]
    (receipt,) = cleanstretch.grade([{"messages": messages}])
    assert receipt.path == path
