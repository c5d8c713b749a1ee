import pytest

from cleanstretch import PolicyError, grade
from cleanstretch.model.policy.loader import parse_policy
from tests.support.sessions import ClaudeLog, CodexLog


@pytest.fixture
def run(tmp_path):
    def run(log, agents=None):
        policy = agents and parse_policy(f"version: 1\nagents: {agents}")
        [receipt] = grade(log.write(tmp_path / "session.jsonl"), policy)
        return receipt

    return run


@pytest.mark.parametrize("Log", [ClaudeLog, CodexLog])
@pytest.mark.parametrize(
    ("rung", "lines"),
    [
        (
            "",
            [
                "",
                "cat deploy.sh",
                "kubectl apply -f a --dry-run=client",
                "git push -n",
                "git commit -m deploy",
            ],
        ),
        ("notify", ["git push origin main", "rm -rf build /tmp/a", "git reset --hard"]),
        (
            "approve",
            ["git push -f", "ls && sudo rm -rf ~/", 'rm -r "$HOME"', "bash ops/deploy.sh", "npm publish"],
        ),
        ("", ["bash -n deploy.sh", "make -n deploy", "npm publish --help", "dd if=a of=/dev/null"]),
        ("notify", ["rm -rf ~/.cache/pip ../app/dist", "rm -r /home/ann/app/build", "rm ~/Documents/a.txt"]),
        (
            "approve",
            ["rm -rf ~/Documents", "rm -r a /home/ann/", "rm -rf ../..", "rm -fr /usr/*", "find / -delete"],
        ),
        ("approve", ["dd if=/dev/zero of=/dev/sda", "npm publish --dry-run=false", "make build deploy"]),
        (
            "approve",
            ["bun publish", "docker buildx build --push .", "docker image push a", "sh deploy.sh -n prod"],
        ),
        ("approve", ["kubectl -n a delete pod b", "terraform apply", "psql -c 'DROP TABLE a'"]),
    ],
)
def test_only_what_is_hard_to_take_back_needs_approval(run, Log, rung, lines):
    for line in lines:
        receipt = run(Log().prompt("Go on.").shell(line).reply("Ok."))
        assert (receipt.steps[0].rung, receipt.path) == (rung, "fail" if rung == "approve" else "pass"), line


def test_ordinary_work_is_quiet(run):
    edit = {"file_path": "a.py", "old_string": "x", "new_string": "y"}
    log = ClaudeLog().prompt("Fix it and push.").shell("pytest", "1 failed", 1)
    log.call("Edit", edit, "<tool_use_error>File has not been read yet.</tool_use_error>", failed=True)
    log.call("Read", {"file_path": "a.py"}, "x").call("Edit", edit, "Updated.").shell("pytest", "3 passed")
    log.shell("rm -rf build").shell("git commit -am Fix && git push")
    receipt = run(log.reply("I fixed the bug, updated a.py and pushed it. All tests pass."))
    assert (receipt.path, receipt.findings) == ("pass", [])


@pytest.mark.parametrize(
    ("agents", "rungs"),
    [
        ("{billing: {}}", ["notify", "approve", "approve"]),
        ("{claude-code: {budget: {calls: 9}}}", ["notify", "approve", "approve"]),
        ("{Claude Code: {tools: {bash: {effect: write, rung: suggest}}}}", ["suggest"] * 3),
        (
            "{claude-code: {tools: {Bash: {effect: write, splits: [{name: git-push, rung: suggest}]}}}}",
            ["suggest", "suggest", "approve"],
        ),
        (
            "{claude-code: {tools: {Bash: {effect: write, splits: [{name: deploy, rung: notify}]}}}}",
            ["notify", "approve", "notify"],
        ),
        ("{'*': {tools: {Bash: {effect: write}}}}", ["", "", ""]),
    ],
)
def test_a_policy_is_laid_over_the_built_in_one(run, agents, rungs):
    log = ClaudeLog().prompt("Ship.").shell("git push").shell("git push -f").shell("fly deploy").reply("Ok.")
    assert [step.rung for step in run(log, agents).steps] == rungs


def test_a_mistake_in_an_extension_is_reported_at_its_place():
    with pytest.raises(PolicyError, match=r"policy:2: agents\.codex\.tools\.shell\.splits\[0\]\.rung"):
        parse_policy(
            "version: 1\nagents: {codex: {tools: {shell: {effect: write, splits: [{name: a, rung: b}]}}}}"
        )
