"""`eval`: every case, a number of times fixed beforehand, with every attempt kept."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path

from cleanstretch.evals.cases.case import Case
from cleanstretch.evals.cases.world import World
from cleanstretch.evals.replay import manifest, process
from cleanstretch.evals.replay.attempt_trace import attempt_trace
from cleanstretch.evals.replay.manifest import Manifest, PlannedCase, Release
from cleanstretch.grading.offline import grade, require_entry
from cleanstretch.ingest.otlp.records import Batch, Span
from cleanstretch.ingest.otlp.to_protobuf import traces_message
from cleanstretch.model.errors import InputError, StorageError
from cleanstretch.model.policy.loader import parse_policy, read_text
from cleanstretch.model.policy.policy import NO_POLICY
from cleanstretch.model.receipt import Receipt
from cleanstretch.model.yaml_text import yaml_text


@dataclass(frozen=True)
class EvalPlan:
    target: str
    cases: list[Case]
    trials: int
    folder: Path
    policy_file: Path | None = None
    agent: str | None = None
    timeout: float = 300
    jobs: int = 1
    real: tuple[str, ...] = ()
    """Names or globs of the tools that run for real."""


class Evaluation:
    def __init__(self, plan: EvalPlan) -> None:
        """Raises before anything is run or written, if the plan cannot be carried out."""
        self._plan = plan
        self._policy_text = read_text(plan.policy_file) if plan.policy_file else None
        self._policy = (
            NO_POLICY if self._policy_text is None else parse_policy(self._policy_text, str(plan.policy_file))
        )
        for name in {plan.agent or case.agent for case in plan.cases}:
            require_entry(self._policy, name)
        if plan.folder.exists() and (not plan.folder.is_dir() or any(plan.folder.iterdir())):
            raise InputError(f"{plan.folder} is in use, and attempts are never replaced. Name a new folder.")
        tools = {tool for entry in self._policy.agents.values() for tool in entry.tools}
        tools |= {tool for case in plan.cases for tool in (*case.reads, *case.writes)}
        self._program = process.Program(plan.target, plan.timeout, sorted(tools), list(plan.real))
        process.try_loading(self._program)

    def run(self, on_attempt: Callable[[Receipt], None]) -> None:
        try:
            planned = self._write_plan()
            releases: dict[Release, None] = {}
            cut_short = []
            for folder, spans in self._attempts():
                [receipt] = grade([Batch(spans)], self._policy)
                on_attempt(receipt)
                if receipt.crashed and not receipt.model:
                    cut_short.append((folder, spans))
                else:
                    releases[_release(receipt)] = None
            for folder, spans in cut_short:
                _count_against(list(releases), folder, spans)
        except OSError as error:
            raise StorageError(f"{error.filename or self._plan.folder}: {error.strerror}.") from None
        finished = planned.model_copy(update={"releases": list(releases)})
        manifest.write_model(self._plan.folder / manifest.MANIFEST_FILE, finished)

    def _write_plan(self) -> Manifest:
        """Comes first, so that the gate can tell which attempts are missing if this process dies."""
        plan = self._plan
        (plan.folder / manifest.ATTEMPTS_FOLDER).mkdir(parents=True)
        if self._policy_text is not None:
            (plan.folder / manifest.POLICY_FILE).write_text(self._policy_text, encoding="utf-8")
        planned = Manifest(
            version=1,
            cleanstretch=metadata.version("cleanstretch"),
            started=datetime.now(UTC).isoformat(timespec="seconds"),
            target=plan.target,
            agent=plan.agent or "",
            trials=plan.trials,
            policy=manifest.policy_hashes(self._policy),
            cases={case.name: PlannedCase(kind=case.kind, fixtures=case.digest) for case in plan.cases},
        )
        manifest.write_model(plan.folder / manifest.MANIFEST_FILE, planned)
        return planned

    def _attempts(self) -> Iterator[tuple[Path, list[Span]]]:
        plan = self._plan
        work = [(case, trial) for case in plan.cases for trial in range(1, plan.trials + 1)]
        pool = ThreadPoolExecutor(plan.jobs)
        try:
            yield from pool.map(lambda item: self._attempt(*item), work)
        finally:
            self._program.stop.set()
            pool.shutdown(cancel_futures=True)

    def _attempt(self, case: Case, trial: int) -> tuple[Path, list[Span]]:
        folder = self._plan.folder / manifest.ATTEMPTS_FOLDER / case.name / str(trial)
        folder.mkdir(parents=True)
        world = World(case)
        with (folder / "output.log").open("ab", buffering=0) as log:
            # With a first line of ours, `check` cannot take an agent's JSON logs for recorded runs.
            log.write(f"Output of {case.name}, trial {trial}\n".encode())
            process_result = process.attempt(self._program, world, trial, log)
        spans = attempt_trace(world, trial, process_result, self._plan.agent or case.agent)
        _keep(folder, spans)
        writes = [{"tool": effect.tool, "arguments": effect.arguments} for effect in world.effects]
        end_state = yaml_text({"version": 1, "writes": writes, "state": world.state})
        (folder / "end-state.yaml").write_text(end_state, encoding="utf-8")
        return folder, spans


def _keep(folder: Path, spans: list[Span]) -> None:
    draft = folder / ".spans.new"
    draft.write_bytes(traces_message(spans).SerializeToString())
    draft.replace(folder / manifest.SPANS_FILE)


def _release(receipt: Receipt) -> Release:
    return Release(
        agent=receipt.agent,
        release=receipt.release,
        model=receipt.model,
        prompt=receipt.prompt_version,
        tools=receipt.tools_digest,
    )


def _count_against(releases: list[Release], folder: Path, spans: list[Span]) -> None:
    """Gives a release to an attempt that died before it named its model, so that it counts in that release's
    evidence.
    """
    top = spans[-1].attributes
    own = [one for one in releases if top.get("gen_ai.agent.name", one.agent) == one.agent]
    if len(own) == 1:
        top |= {"gen_ai.agent.name": own[0].agent, "cleanstretch.release": own[0].release}
        _keep(folder, spans)
