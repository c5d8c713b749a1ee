import os

import pytest

from cleanstretch.ledger.context import open_folder
from cleanstretch.ledger.tables.settings import Setting, read_settings
from cleanstretch.model.errors import StorageError
from cleanstretch.server.metrics.process import ProcessMetrics
from cleanstretch.server.runtime.policy_file import PolicyWatch
from tests.support.ladder import policy

OLD, NEW = policy("approve"), policy("suggest")


class Watched:
    """Laid out as Kubernetes mounts a ConfigMap: the file is a link through a link to a folder."""

    def __init__(self, folder):
        self.folder, self.file = folder, folder / "policy.yaml"
        self.swap(OLD, "first")
        self.file.symlink_to("..data/policy.yaml")
        self.context, self.metrics = open_folder(folder / "data", self.file, create=True), ProcessMetrics()
        self.context.publish_policy()
        self.watch = PolicyWatch(self.context, self.context.reload_policy, self.metrics)

    def swap(self, text, name="second"):
        (self.folder / name).mkdir()
        (self.folder / name / "policy.yaml").write_text(text)
        (self.folder / "..new").symlink_to(name)
        (self.folder / "..new").replace(self.folder / "..data")

    def write(self, text):
        before = self.file.stat()
        self.file.write_text(text)
        os.utime(self.file, ns=(before.st_atime_ns, before.st_mtime_ns))

    def rename(self, text):
        self.file.unlink()
        self.watch.look()
        (self.folder / "saved").write_text(text)
        (self.folder / "saved").replace(self.file)

    def settle(self):
        """The stored policy, the stored problem and the metric."""
        for _ in range(3):
            self.watch.look()
        stored, problem = read_settings(self.context.store, Setting.POLICY, Setting.POLICY_PROBLEM)
        success = self.metrics.registry.get_sample_value("cleanstretch_policy_reload_success")
        assert stored.decode() == self.context.policy_text
        return stored.decode(), problem and problem.decode(), success


@pytest.fixture
def watched(tmp_path):
    return Watched(tmp_path)


@pytest.mark.parametrize("save", [Watched.write, Watched.rename, Watched.swap])
def test_an_edit_is_noticed_however_it_is_saved(watched, save, caplog):
    save(watched, NEW)
    assert watched.settle() == (NEW, None, 1)
    assert "not reloaded" not in caplog.text


def test_half_of_a_file_is_not_taken(watched):
    watched.write("version: 1\n")
    watched.watch.look()
    assert watched.context.policy_text == OLD


@pytest.mark.parametrize(
    ("text", "says"), [(OLD + "agnets: {}", "agnets"), ("", "empty"), (None, "No such file")]
)
def test_a_broken_edit_keeps_the_old_policy_and_says_so_once_until_it_is_undone(watched, caplog, text, says):
    watched.file.unlink() if text is None else watched.write(text)
    stored, problem, success = watched.settle()
    assert (stored, says in problem, success, caplog.text.count("not reloaded")) == (OLD, True, 0, 1)
    watched.file.write_text(OLD)
    assert watched.settle() == (OLD, None, 1)


def test_an_edit_that_cannot_be_stored_waits_for_the_store(watched, monkeypatch):
    def refuse(changes):
        raise StorageError("The disk is full.")

    watched.write(NEW)
    with monkeypatch.context() as patch:
        patch.setattr(watched.context.store, "commit", refuse)
        assert watched.settle() == (OLD, None, 0)
    assert watched.settle() == (NEW, None, 1)


def test_an_unchanged_file_leaves_a_policy_from_elsewhere_alone(watched):
    watched.context.use_policy(NEW, "the ledger's policy")
    watched.context.publish_policy()
    assert watched.settle() == (NEW, None, 1)
