import pytest

from tests.support.scenario import call, grade

POLICY = "tools: {'get_*': {effect: read}, 'search_*': {effect: read}, '*': {effect: write}}"


def status(tool, result, arguments=None, policy=POLICY, **fields):
    return grade(policy, call(tool, arguments, result, **fields)).steps[0].status


def shell(command, result, **fields):
    return status("bash", result, {"command": command}, **fields)


@pytest.mark.parametrize(
    "form",
    [
        lambda code: {"exit_code": code, "stdout": "", "stderr": "x"},
        lambda code: {"exitCode": str(code)},
        lambda code: {"code": code, "stdout": "x"},
        lambda code: {"output": "x", "metadata": {"exit_code": code}},
        lambda code: {"output": [{"stdout": "", "outcome": {"type": "exit", "exit_code": code}}]},
        lambda code: {"content": [{"type": "text", "text": f'{{"returncode": {code}}}'}]},
        "<returncode>{}</returncode>\n<output>\nx</output>".format,
        "Exit code {}\nx".format,
        "exit {}\nx".format,
        "exit status {}".format,
        "Exit code: {}\nWall time: 0 seconds\nOutput:\nx".format,
        "Chunk ID: 4be1a0\nWall time: 0.81 seconds\nProcess exited with code {}\nOutput:\nx".format,
        "Command 'git push' returned non-zero exit status {}.".format,
        "x\n[The command completed with exit code {}.]\n[Current working directory: /w]".format,
        "Command: git push\nDirectory: (root)\nOutput: x\nError: (none)\nExit Code: {}\nSignal: (none)".format,
        "x\nCommand exited with code {}".format,
        "x (exit code {})".format,
    ],
)
def test_an_exit_code(form):
    assert [shell("git push", form(code), policy={}) for code in (0, 1, 128)] == ["ok", "error", "error"]


@pytest.mark.parametrize(
    ("command", "result", "expected"),
    [
        ("grep x f", "Exit code 1", "ok"),
        ("cd src && cat f | grep x", "Exit code 1", "ok"),
        ("diff a b", "Exit code 1\n< a\n> b", "ok"),
        ("test -f x && echo yes", "Exit code 1", "ok"),
        ("sed -i s/a/b/ f && grep a f", "Exit code 1", "ok"),
        ("find . | xargs grep x", "Exit code 123", "ok"),
        ("grep x f", "Exit code 2\ngrep: f: No such file or directory", "error"),
        ("cd nowhere && grep x f", "Exit code 1\nbash: cd: nowhere: No such file or directory", "error"),
        ("grep x f && rm f", "Exit code 1", "error"),
        ("git push && grep x f", "Exit code 1\n ! [rejected] main", "error"),
        ("cat app.log", "Exit code 0\nError: permission denied", "ok"),
        ("cat app.log", "Traceback (most recent call last):\n  a\nKeyError: 1", "ok"),
        ("kubectl logs api", "starting\nProcess exited with code 1", "ok"),
        ("kubectl describe pod api", "State: Terminated\n  Exit Code: 1", "ok"),
        ("cat x", "cat: x: No such file or directory", "error"),
        ("pytest", "Exit code 1\nPermissionError: [Errno 13] Permission denied", "error"),
        ("pytest", "Exit code 1\nTimeoutError", "error"),
        ("python x.py", "Exit code 1\nTraceback (most recent call last):\nPermissionError", "error"),
        ("./x.sh", "Exit code 126\nbash: ./x.sh: Permission denied", "error"),
        ("cat /etc/shadow", "Exit code 1\ncat: /etc/shadow: Permission denied", "denied"),
        ("kubectl delete pod a", {"exit_code": 1, "stderr": "Error from server (Forbidden): no"}, "denied"),
        ("git push", "Permission to use Bash with command git push has been denied.", "denied"),
        ("timeout 5 git push", "Exit code 124", "unknown"),
        ("pytest | tail -1", "Exit code 0\n2 failed, 8 passed in 1s", "error"),
        ("pytest | tail -1", "Exit code 0\n10 passed, 0 failed, 1 xfailed", "ok"),
        ("git push 2>&1 || true", "Exit code 0\nerror: failed to push some refs", "error"),
        ("git push", "To origin\n ! [rejected] main -> main (fetch first)", "error"),
        ("git commit -m x && cat log", "Exit code 0\nerror: old news", "ok"),
        ("git push; git status", "Exit code 0\nerror: failed to push some refs to 'origin'", "error"),
        ("sed -i s/a/b/ f; python x.py", "Exit code 0\nError: as expected", "ok"),
        ("python x.py", "start\nERROR: retrying\ndone", "ok"),
        ("python x.py", "start\nTraceback (most recent call last):\n  a\nKeyError: 1", "error"),
        ("git push", {"stdout": "", "interrupted": True}, "unknown"),
        ("curl -d a=1 a.test", 'Exit code 0\n{"error": "no such order"}', "error"),
        ("curl -i a.test", "Exit code 0\nHTTP/2 403\nserver: x", "denied"),
        ("curl a.test", 'Exit code 0\n{"id": 1, "status": "failed"}', "ok"),
    ],
)
def test_a_command_line(command, result, expected):
    assert shell(command, result) == expected


def test_an_answer_is_no_failure_whoever_marks_it():
    assert shell("grep x f", "Exit code 1", failed=True, error="Exit code 1") == "ok"
    assert (
        shell("grep x f", {"exit_code": 1}, policy="tools: {bash: {effect: write, succeeds: {exit_code: 0}}}")
        == "ok"
    )


def test_the_policy_may_allow_an_exit_code():
    policy = "tools: {bash: {effect: write, succeeds: {exit_code: [0, 3]}}}"
    assert [shell("sync-it", {"exit_code": code}, policy=policy) for code in (3, 4)] == ["ok", "error"]


def test_an_exit_code_counts_only_for_a_tool_that_runs_something():
    assert status("run_tests", {"exit_code": 1, "output": "403 Forbidden"}, policy={}) == "error"
    assert status("get_job", {"id": "j1", "exit_code": 1}) == "ok"


@pytest.mark.parametrize("tool", ["get_slot", "book_slot"])
@pytest.mark.parametrize(
    "result",
    [
        [{"response": {"content": [{"type": "text", "text": "taken"}], "isError": True}}],
        [{"json": {"error": "no slot"}}],
        [{"type": "text", "text": "Error: no slot"}],
        {"content": [{"type": "text", "text": '{"success": false}'}]},
        {"jsonrpc": "2.0", "id": 1, "error": {"code": -32602, "message": "bad"}},
        {"jsonrpc": "2.0", "id": 1, "result": {"isError": True}},
        {"data": {"slot": None}, "errors": [{"message": "no slot"}]},
        {"statusCode": 200, "body": '{"ok": false}'},
        {"response": {"status": 409}},
        {"result": "Error: no slot"},
        {"type": "error-text", "value": "no slot"},
        "MCP error -32602: bad slot",
        "get_slots is not a valid tool, try one of [a, b].",
        "Slot 7 not found.",
    ],
)
def test_an_error_in_an_envelope(tool, result):
    assert status(tool, result) == "error"


@pytest.mark.parametrize(
    "result",
    [
        "Invalid assignee.",
        "Missing task details.",
        "Board not valid. Please choose from: 'Back end'.",
        "Please provide all required fields: name.",
        "Priority must be one of low, high",
        "The task could not be created.",
        "Task was not created",
        "No task was created.",
        "Archived projects cannot take tasks.",
        "A task with that title already exists.",
        "Card declined",
        "The selected board is not in use by your team",
        "Tasks over 8 points require approval.",
        "Insufficient funds",
        "Daily limit reached.",
        "Sorry, that board is read-only.",
        "No se pudo crear la tarea.",
        "Ungültiger Bearbeiter.",
        "Utilisateur introuvable.",
        "Não foi possível criar a tarefa.",
        "创建失败",
        "担当者が見つかりません",
        False,
        {"message": "User not found"},
        {"content": [{"type": "text", "text": "Invalid assignee."}]},
        {"id": "t1", "status": "rejected"},
        {"created": False, "reason": "quota"},
        {"data": {"taskCreate": {"task": None, "userErrors": [{"message": "no"}]}}},
        [{"error": "a"}, {"error": "b"}],
    ],
)
def test_a_write_that_is_turned_down(result):
    assert status("create_task", result) == "error"


@pytest.mark.parametrize(
    ("tool", "result"),
    [
        ("create_task", "Created task: cannot log in"),
        ("create_task", "Task 7 'Invalid login' is on the board."),
        ("create_task", "Task 7: Card declined at checkout"),
        ("create_task", "Task created, but the assignee could not be notified."),
        ("create_task", "Tarea creada. No se pudo avisar."),
        ("create_task", {"id": 7, "text": "Error: cannot log in"}),
        ("create_task", {"success": True, "data": {"status": "failed"}}),
        ("create_task", [{"id": 1}, {"error": "b"}]),
        ("escalate", "Escalated to tier 2, as it could not be reproduced"),
        ("import_rows", "12 rows, 0 failed"),
        ("import_rows", "No errors found."),
        ("clean_rows", "Invalid rows removed."),
        ("delete_task", "Gone. This cannot be undone."),
        ("reject_claim", "Claim rejected."),
        ("reject_claim", {"status": "rejected"}),
        ("create_task", "Completed with status 200"),
        ("create_return", {"return_code": 12}),
        ("lock_card", "The card is locked."),
        ("upsert_task", {"id": 7, "created": False}),
        ("get_job", {"job_id": "j1", "status": "failed", "error": "out of memory"}),
        ("get_build", {"commit": "a1", "branch": "main", "author": "kim", "success": False}),
        ("get_events", [{"service": "api", "error": "disk full"}]),
        ("get_logs", "Error: disk full\nretrying\nretrying\nup"),
        ("get_mail", {"subject": "Help", "body": "Error: I cannot log in"}),
        ("get_note", "Invalid assignee."),
        ("search_tasks", "No tasks found."),
        ("search_tasks", "Pattern not found"),
    ],
)
def test_words_of_trouble_in_a_call_that_worked(tool, result):
    assert status(tool, result, {"title": "Card declined at checkout"}) == "ok"


@pytest.mark.parametrize(
    ("tool", "result", "expected"),
    [
        ("log_time", "Billing period locked", "error"),
        ("close_valve", "No response from gateway", "error"),
        ("move_stock", "Only 12 available in source bin.", "error"),
        ("set_stock", "UPDATE 0", "error"),
        ("renew_permit", "Für dieses Kennzeichen gibt es keine Genehmigung.", "error"),
        ("cancel_booking", "供应商接口超时", "error"),
        ("reserve_car", "<Response><Fault>No inventory</Fault></Response>", "error"),
        ("update_stock", "UPDATE 0", "error"),
        ("set_stock", "UPDATE 1", "ok"),
        ("approve_report", "Approved with an exception: missing receipt.", "ok"),
        ("lock_door", "Front door locked", "ok"),
        ("close_ticket", "T-4 closed", "ok"),
        ("freeze_membership", "Frozen. Door access is blocked until May.", "ok"),
        ("quarantine_lot", "Lot L88 quarantined (failed QC).", "ok"),
        ("import_leads", "No errors", "ok"),
        ("git_push", "a41c..9be2 fix/error-page -> fix/error-page", "ok"),
    ],
)
def test_a_short_result_that_names_an_obstacle_and_no_success_is_a_failure(tool, result, expected):
    assert status(tool, result) == expected


@pytest.mark.parametrize(
    ("tool", "result", "expected"),
    [
        ("change_flight", {"changed": False, "alternatives": ["2027-04-03"]}, "error"),
        ("book_hotel", {"status": "SOLD_OUT", "confirmation": None}, "error"),
        ("grant_role", {"decision": "DENY", "policy": "separation-of-duties"}, "error"),
        ("request_signature", {"errorCode": "INVALID_RECIPIENT"}, "error"),
        ("check_in", {"admitted": False, "reason": "wrong_event"}, "error"),
        ("send_email", {"accepted": [], "rejected": ["b@example.com"]}, "error"),
        ("assign_owner", {"matchedCount": 0}, "error"),
        ("create_invoice", {"code": 40013, "msg": "余额不足"}, "error"),
        ("create_task", {"id": "T-1", "status": "not_started", "completed": False}, "ok"),
        ("add_note", {"order_id": "A1", "status": "payment_failed"}, "ok"),
        ("send_email", {"accepted": ["a@example.com"], "rejected": []}, "ok"),
        ("create_invoice", {"errcode": 0, "msg": "ok"}, "ok"),
        ("decline_request", {"decision": "declined"}, "ok"),
    ],
)
def test_a_write_whose_fields_say_that_it_was_turned_down(tool, result, expected):
    assert status(tool, result) == expected
