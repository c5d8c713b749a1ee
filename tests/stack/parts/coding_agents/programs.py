"""Claude Code and Codex, each with a fresh home folder, a made-up key and an otherwise empty environment."""

import json
import subprocess
from pathlib import Path

from tests.stack.parts import provision


class _Program:
    def __init__(self, folder, model, otlp=None):
        """`otlp` is where its telemetry goes. With none it sends none."""
        self.home, self.project = Path(folder) / "home", Path(folder) / "project"
        self.project.mkdir(parents=True)
        self.home.mkdir()
        self.env = {"HOME": str(self.home), "PATH": "/usr/bin:/bin", "TMPDIR": str(folder), "LANG": "C.UTF-8"}
        self._configure(model.url, otlp)

    def _run(self, *command):
        return subprocess.run(
            command,
            cwd=self.project,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=180,
            check=False,
        )


class ClaudeCode(_Program):
    name = "claude-code"

    def _configure(self, model_url, otlp):
        self.logs = self.home / ".claude" / "projects"
        self.logs.parent.mkdir()
        self.env |= {
            "ANTHROPIC_BASE_URL": model_url,
            "ANTHROPIC_API_KEY": "made-up",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_ERROR_REPORTING": "1",
            "DISABLE_TELEMETRY": "1",
        }
        if otlp:
            self.env |= {
                "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
                "CLAUDE_CODE_ENHANCED_TELEMETRY_BETA": "1",
                "OTEL_LOGS_EXPORTER": "otlp",
                "OTEL_TRACES_EXPORTER": "otlp",
                "OTEL_METRICS_EXPORTER": "none",
                "OTEL_EXPORTER_OTLP_PROTOCOL": "http/json",
                "OTEL_EXPORTER_OTLP_ENDPOINT": otlp,
                "OTEL_LOG_USER_PROMPTS": "1",
                "OTEL_LOG_ASSISTANT_RESPONSES": "1",
                "OTEL_LOG_TOOL_DETAILS": "1",
                "OTEL_LOG_TOOL_CONTENT": "1",
            }

    @staticmethod
    def shell(line):
        return "Bash", {"command": line}

    def add_hooks(self, settings):
        (self.logs.parent / "settings.json").write_text(json.dumps(settings))

    def run(self, prompt, *options, resume=False, allowed="Bash,Edit,Write"):
        program = next(provision.coding_agents().glob("node_modules/@anthropic-ai/claude-code-*/claude"))
        again = ["--continue"] * resume
        return self._run(program, "-p", prompt, *again, *options, "--allowedTools", allowed)


class Codex(_Program):
    name = "codex"

    def _configure(self, model_url, otlp):
        self.logs = self.home / ".codex" / "sessions"
        self.logs.parent.mkdir()
        self.env["MADE_UP_KEY"] = "made-up"
        exporters = [
            f'{key} = {{otlp-http = {{endpoint = "{otlp}/v1/{signal}", protocol = "json"}}}}'
            if otlp
            else f'{key} = "none"'
            for key, signal in (("exporter", "logs"), ("trace_exporter", "traces"))
        ]
        settings = [
            'model = "gpt-5.5"',
            'model_provider = "scripted"',
            "check_for_update_on_startup = false",
            "analytics.enabled = false",
            "feedback.enabled = false",
            "features = {plugins = false, apps = false}",
            "[model_providers.scripted]",
            'name = "scripted"',
            f'base_url = "{model_url}/v1"',
            'env_key = "MADE_UP_KEY"',
            'wire_api = "responses"',
            "[otel]",
            "log_user_prompt = true",
            "log_agent_responses = true",
            'metrics_exporter = "none"',
            *exporters,
        ]
        (self.logs.parent / "config.toml").write_text("\n".join(settings))

    @staticmethod
    def shell(line):
        return "exec_command", {"cmd": line, "login": False}

    def add_hooks(self, settings):
        (self.logs.parent / "hooks.json").write_text(json.dumps(settings))

    def run(self, prompt, *options, resume=False):
        program = next(provision.coding_agents().glob("node_modules/@openai/codex-*/vendor/*/*/codex"))
        again = ["resume", "--last"] * resume
        unattended = ["--skip-git-repo-check", "--sandbox", "danger-full-access"]
        return self._run(program, "exec", *unattended, *options, *again, prompt)
