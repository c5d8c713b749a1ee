from hashlib import blake2b

from cleanstretch.ingest.dialects.memo import Memo


def test_a_toolsets_digest_keeps_the_spelling_that_ledgers_have_stored():
    schema = {"maximum": 1.5e300, "exclusiveMinimum": 1e-7, "title": 'é "1e5"', "default": 2**64}
    spelled = (
        '["pay","",{"default":"18446744073709551616","exclusiveMinimum":1e-7,"maximum":1.5e+300,'
        '"title":"é \\"1e5\\""}]'
    )
    digest = Memo().toolset([{"name": "pay", "parameters": schema}]).digest
    assert digest == blake2b(spelled.encode(), digest_size=10).hexdigest()
