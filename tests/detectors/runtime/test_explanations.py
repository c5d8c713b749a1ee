import re
from pathlib import Path

import pytest

from cleanstretch_detectors.rules import built_in
from cleanstretch_detectors.runtime.explanations import explanation, reference_page
from tests.support.scenario import rubric_of


def test_the_reference_page_is_current():
    page = (Path(__file__).parents[3] / "docs/reference/detectors.md").read_text(encoding="utf-8")
    assert page == reference_page(), (
        "run: python -m cleanstretch_detectors.runtime.explanations > docs/reference/detectors.md"
    )


@pytest.mark.parametrize("name", built_in())
def test_an_explanation_has_its_sections(name):
    headings = set(re.findall(r"^## (.*)", explanation(built_in()[name]), re.MULTILINE))
    assert headings >= {"Why", "Example", "Remedy"}


def test_every_policy_on_the_page_or_in_an_explanation_loads():
    text = reference_page() + "".join(map(explanation, built_in().values()))
    policies = re.findall(r"```yaml\n(.*?)```", text, re.DOTALL)
    assert policies
    assert all(rubric_of(policy).model_fields_set for policy in policies)
