"""These fail when a new Faust moves what the worker overrides."""

import ast
import inspect
from pathlib import Path

import pytest
from faust.transport.consumer import Fetcher, ThreadDelegateConsumer
from faust.transport.drivers import aiokafka as driver

from cleanstretch.server.cluster import faust_internals
from cleanstretch.server.cluster.faust_internals import ClientThread, OwnClientConsumer

CALLERS = {
    "_create_worker_consumer": driver.AIOKafkaConsumerThread._create_consumer,
    "_new_consumer_thread": ThreadDelegateConsumer.__init__,
    "_drain_messages": Fetcher,
}
OVERRIDES = [
    (ours, name)
    for ours in (ClientThread, OwnClientConsumer)
    for name, value in vars(ours).items()
    if inspect.isfunction(value) and name.startswith("_") and not name.endswith("__")
]


@pytest.mark.parametrize(("ours", "name"), OVERRIDES)
def test_faust_still_has_and_calls_each_private_method(ours, name):
    mine, theirs = getattr(ours, name), getattr(ours.__base__, name)
    assert list(inspect.signature(mine).parameters) == list(inspect.signature(theirs).parameters)
    assert inspect.iscoroutinefunction(mine) == inspect.iscoroutinefunction(theirs)
    assert f".{name}(" in inspect.getsource(CALLERS[name])


def test_nothing_else_in_the_cluster_reaches_into_another_object():
    assert {name for _, name in OVERRIDES} == CALLERS.keys()
    reached = [
        f"{file.name}: {ast.unparse(node)}"
        for file in Path(faust_internals.__file__).parent.glob("*.py")
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Attribute)
        and node.attr.startswith("_")
        and not (node.attr.endswith("__") or node.attr == "_replace")
        and (ast.unparse(node.value) != "self" or node.attr in ("_thread", "_consumer"))
    ]
    assert reached == []
