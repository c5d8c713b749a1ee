"""examples/guard, and the guide's lines."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.stack.parts.frameworks import QUIET, site_packages

ROOT = Path(__file__).parents[3]
EXAMPLES = ROOT / "examples/guard"
FILES = ["by_hand.py", "with_langchain.py", "with_pydantic_ai.py", "with_openai_agents.py"]
RUN_ALL = (
    "import runpy, site, sys; site.addsitedir(sys.argv[1]); [runpy.run_path(one) for one in sys.argv[2:]]"
)


def test_each_example_prints_what_its_readme_shows(tmp_path):
    done = subprocess.run(
        [sys.executable, "-B", "-c", RUN_ALL, site_packages(), *FILES],
        cwd=EXAMPLES,
        env=QUIET | {"PATH": os.environ["PATH"], "HOME": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    shown = re.search(r"by_hand\.py\n(.*?)```", (EXAMPLES / "README.md").read_text(), re.DOTALL)[1]
    assert done.stdout == shown * len(FILES)


def test_the_guide_adds_the_guard_with_lines_that_are_run():
    section = (ROOT / "docs/guides/guard.md").read_text().split("\n## ")[1]
    lines = "".join(re.findall(r"```python\n(.*?)```", section, re.DOTALL)).splitlines()
    sources = [*(EXAMPLES / one for one in FILES), Path(__file__).with_name("guarded_agents.py")]
    run = {line.strip() for source in sources for line in source.read_text().splitlines()}
    assert lines
    assert {line.strip() for line in lines} - run == {"..."}
