"""`migrate` between folders. tests/stack/cluster/test_migrate.py has the databases."""

from contextlib import closing, contextmanager

import pytest

from cleanstretch.grading.engine import Timing
from cleanstretch.ledger.context import KEY_FILE, open_folder
from cleanstretch.ledger.processor import Processor
from cleanstretch.ledger.relocation import relocate
from cleanstretch.ledger.storage.places import Place
from cleanstretch.ledger.storage.store import Changes, Table, Tally
from cleanstretch.model.errors import RefusedError
from cleanstretch.server.single.serve import sole_server
from tests.support import refunds
from tests.support.pipeline import Pipeline
from tests.support.stored_sample import FORMATS, assert_whole_and_carries_on, unpack


@pytest.fixture
def source(tmp_path):
    (folder := tmp_path / "old #1?").mkdir()
    unpack(FORMATS / "1", folder)
    (folder / KEY_FILE).write_text("test key\n")
    return folder


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def copy_with(source, target, at_each_batch):
    @contextmanager
    def stage(name):
        yield lambda done, total: at_each_batch(name, done, total)

    return relocate(Place.of(str(source)), Place.of(str(target)), None, stage)


def cut_short(source, target, stage="Copying"):
    def interrupt(name, done, total):
        if name == stage and done > total / 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        copy_with(source, target, interrupt)


def test_a_format_1_folder_is_copied_whole_and_no_byte_of_it_changes(source, tmp_path, command):
    before = files_in(source)
    code, output, _ = command("migrate", "--from", source, "--to", tmp_path / "new")
    assert (code, "verified" in output, files_in(source)) == (0, True, before)
    context = open_folder(tmp_path / "new")
    assert context.redaction_key == b"test key"
    assert_whole_and_carries_on(Pipeline(context), FORMATS / "1")


def test_what_a_killed_server_left_in_its_log_is_copied(tmp_path, command):
    pipeline = Pipeline.in_folder(tmp_path / "live", refunds.POLICY)
    refunds.send(pipeline, refunds.refund())
    (killed := tmp_path / "killed").mkdir()
    for name, content in (before := files_in(tmp_path / "live")).items():
        (killed / name).write_bytes(content)
    assert "keeps no redaction key" in command("migrate", "--from", killed, "--to", tmp_path / "new")[1]
    assert Pipeline(open_folder(tmp_path / "new")).receipts() == pipeline.receipts() != []
    assert {name for name, content in files_in(killed).items() if content != before[name]} <= {
        "ledger.sqlite3-shm"
    }


@pytest.mark.parametrize("stage", ["Copying", "Verifying"])
def test_a_copy_that_was_cut_short_cannot_be_served_and_resumes(source, tmp_path, command, stage):
    cut_short(source, target := tmp_path / "new", stage)
    with pytest.raises(RefusedError, match="cut short"):
        open_folder(target, create=True)
    assert "cut short" in command("migrate", "--from", target, "--to", tmp_path / "third")[2]
    assert command("migrate", "--from", source, "--to", target)[1].startswith("Finished copying")
    assert (target / KEY_FILE).read_text() == "test key\n"
    assert_whole_and_carries_on(Pipeline(open_folder(target)), FORMATS / "1")


def test_a_source_that_changes_fails_the_check_and_the_next_attempt_catches_up(source, tmp_path):
    def change(writes, amount):
        with closing(Place.of(str(source)).open()) as store:
            store.commit(Changes({Table.META: writes}, {Tally.COUNTERS: {"sum": amount}}))

    def change_at_the_end(name, done, total):
        if name == "Copying" and done == total and late:
            change(late.pop(), 0.2)

    late = [{"gone": None, "a\x00b": b"new"}]
    change({"gone": b"soon"}, 0.1)
    with pytest.raises(RefusedError, match="differs from its source"):
        copy_with(source, tmp_path / "new", change_at_the_end)
    copy_with(source, tmp_path / "new", lambda *_: None)
    store = open_folder(tmp_path / "new").store
    assert store.get(Table.META, ["gone", "a\x00b"]) == [None, b"new"]
    assert store.totals(Tally.COUNTERS)["sum"] == 0.1 + 0.2


def test_what_is_refused_changes_nothing(source, tmp_path, command):
    def refusal(*arguments):
        code, _, errors = command("migrate", *arguments)
        assert code == 2
        return errors

    (taken := tmp_path / "taken").mkdir()
    unpack(FORMATS / "1", taken)
    cut_short(taken, tmp_path / "half")
    before, new = (files_in(source), files_in(taken)), tmp_path / "new"
    assert "is not empty" in refusal("--from", source, "--to", taken)
    assert "is not empty" in refusal("--from", source, "--to", source)
    assert "copy of another ledger" in refusal("--from", source, "--to", tmp_path / "half")
    assert "no ledger in" in refusal("--from", tmp_path / "missing", "--to", new)
    assert "another redaction key" in refusal("--from", source, "--to", new, "--redaction-key", "other")
    assert (files_in(source), files_in(taken)) == before
    with sole_server(source):
        assert "A server is using" in refusal("--from", source, "--to", new)
    assert not new.exists()


@pytest.mark.parametrize(
    ("before", "after"), [("", ["0", "1"]), ("3", [""])], ids=["to a cluster", "to serve"]
)
def test_an_open_run_is_closed_once_by_the_other_mode(tmp_path, before, after):
    pipeline = Pipeline.in_folder(tmp_path, refunds.POLICY)
    pipeline.processor = Processor(pipeline.ledger, Timing(), 0, before)
    pipeline.journal(refunds.refund().events)
    for shard in after:
        pipeline.processor = Processor(pipeline.ledger, Timing(), pipeline.now, shard)
        pipeline.settle()
    assert [(run.path, run.revision) for run in pipeline.receipts()] == [("pass", 1)]
    assert pipeline.ledger.open_runs(9) == []
