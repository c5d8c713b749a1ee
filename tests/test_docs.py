"""The manual says what the code does."""

import re
from pathlib import Path

import pytest
from typer.main import get_command

from cleanstretch.cli.app import build_app
from cleanstretch.ledger.metrics import catalog
from cleanstretch.ledger.storage.store import Table, Tally
from cleanstretch.model.policy.loader import parse_policy
from cleanstretch.server.metrics.reference import reference_page
from cleanstretch_detectors.rules import built_in_names

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text()
PAGES = [
    *sorted(ROOT.glob("*.md")),
    *sorted(ROOT.glob("docs/**/*.md")),
    *sorted(ROOT.glob("examples/*/README.md")),
]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


@each_page
def test_whole_policies_load(page):
    for text in re.findall(r"```yaml\n(version: 1\n.*?)```", page.read_text(), re.DOTALL):
        if re.search(r"^agents:", text, re.MULTILINE):
            assert parse_policy(text, page.name).agents


@each_page
def test_commands_flags_and_metrics_exist(page):
    text = page.read_text().replace("\\\n", " ")
    program = get_command(build_app())
    for name, rest in re.findall(
        r"(?:^|`|bin/)cleanstretch ([a-z]+)((?: [^`#|\n]*)?)",
        "\n".join(re.findall(r"```sh\n.*?```|`[^`\n]+`", text, re.DOTALL)),
        re.MULTILINE,
    ):
        command = program.commands[name]
        command = getattr(command, "commands", {}).get(next(iter(rest.split()), ""), command)
        flags = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
        assert set(re.findall(r"--[a-z-]+", rest)) <= flags | {"--help"}, f"{name}{rest}"
    known = {metric.name for metric in catalog.declared()} | {"cleanstretch_detectors", "cleanstretch_url"}
    assert set(re.findall(r"\bcleanstretch_[a-z_]+", text)) <= known


def test_the_readmes_example_prints_what_its_comments_say(tmp_path, monkeypatch, capsys):
    policy, code = re.findall(r"```(?:yaml|python)\n(.*?)```", README, re.DOTALL)
    (tmp_path / "policy.yaml").write_text(policy)
    monkeypatch.chdir(tmp_path)
    exec(code, {})
    assert capsys.readouterr().out.split() == re.findall(r"# (\w+):", code) == ["deny", "ask", "deny"]


def test_the_readme_lists_every_page_and_counts_the_detectors():
    table = README.partition("## The manual")[2]
    assert [page for page in ROOT.glob("docs/**/*.md") if f"({page.relative_to(ROOT)})" not in table] == []
    assert f"[{len(built_in_names())} detectors]" in README


def test_the_metrics_page_is_current():
    assert (ROOT / "docs/reference/metrics.md").read_text() == reference_page(), (
        "run: python -m cleanstretch.server.metrics.reference > docs/reference/metrics.md"
    )


def test_the_architecture_page_names_every_table():
    page = (ROOT / "docs/architecture.md").read_text()
    assert [table for table in (*Table, *Tally) if f"`{table}`" not in page] == []
