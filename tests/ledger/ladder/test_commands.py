from tests.support.ladder import FIRST_START, SECOND, Agent, RunBuilder

POLICY = "version: 1\nagents: {support-agent: {tools: {bash: {effect: write, rung: notify}}}}"


def agent_that_ran(folder, policy, *lines):
    agent = Agent(folder, policy)
    for number, line in enumerate(lines):
        run = RunBuilder(environment="production", start=FIRST_START + number * 60 * SECOND, release="v1")
        run.call("bash", {"command": line}, "Exit code 0")
        run.end("That is all.")
        agent.pipeline.send(run.events)
    agent.pipeline.settle()
    return agent


def test_each_command_has_its_own_row(tmp_path):
    agent = agent_that_ran(tmp_path, POLICY, "git push", "git status", "git push", "rm x", "./fix.sh")
    assert [agent.stretch(action) for action in ("bash/git-push", "bash/rm", "bash", "*")] == [2, 1, 1, 5]
    assert agent.standing("bash/git-push").rung == "notify"


def test_a_command_has_a_row_with_no_policy_for_its_tool(tmp_path):
    agent = agent_that_ran(tmp_path, "version: 1\nagents: {support-agent: {}}", "git push")
    assert agent.stretch("bash/git-push") == 1
