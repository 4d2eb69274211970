"""Claude Code, Codex and Gemini CLI, set up to talk only to a `ModelServer`.

`python -m tests.support.real_agents` fetches them.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[2] / ".tools" / "agents"
PROGRAMS = FOLDER / "node_modules" / ".bin"
NODE = FOLDER / "node"
AGENTS = ("claude", "codex", "gemini")
PACKAGES = (
    "@agentclientprotocol/claude-agent-acp@0.101.0",
    "@agentclientprotocol/codex-acp@2.13.0",
    "@google/gemini-cli@0.72.0",
)
KEY = "dummy-key"

CODEX_CONFIG = """\
model = "gpt-5.5"
model_provider = "scripted"
check_for_update_on_startup = false

[model_providers.scripted]
name = "Scripted"
base_url = "{url}/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0

[analytics]
enabled = false

[feedback]
enabled = false

[otel]
metrics_exporter = "none"

[features]
apps = false
plugins = false
unbounded_connection_retries = false
"""

GEMINI_SETTINGS = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False, "maxAttempts": 1},
    "model": {"name": "gemini-2.5-pro"},
    "privacy": {"usageStatisticsEnabled": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "telemetry": {"enabled": False},
}


def is_installed():
    return all((PROGRAMS / name).exists() for name in ("claude-agent-acp", "codex-acp", "gemini"))


def environment(name, home, url):
    """Write the agent's settings under `home`, and return the variables that it needs."""
    if name == "claude":
        file, settings = ".claude/settings.json", "{}"
        variables = {
            "ANTHROPIC_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION": "false",
            "CLAUDE_CODE_MAX_RETRIES": "0",
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_ERROR_REPORTING": "1",
            "DISABLE_TELEMETRY": "1",
        }
    elif name == "codex":
        file, settings = ".codex/config.toml", CODEX_CONFIG.format(url=url)
        variables = {"OPENAI_API_KEY": KEY}
    elif name == "gemini":
        file, settings = ".gemini/settings.json", json.dumps(GEMINI_SETTINGS)
        variables = {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": url}
    else:
        raise ValueError(f"{name} is not one of {AGENTS}")
    path = Path(home, file)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(settings)
    return {"HOME": str(home), "PATH": _search_path(), **variables}


def _search_path():
    return os.pathsep.join([str(NODE / "bin"), str(PROGRAMS), os.environ["PATH"]])


def _node_version():
    node = shutil.which("node", path=_search_path())
    if node is None:
        return 0
    return int(subprocess.check_output([node, "--version"], text=True).lstrip("v").split(".")[0])


def _install():
    FOLDER.mkdir(parents=True, exist_ok=True)
    if _node_version() < 22:
        if shutil.which("micromamba") is None:
            sys.exit("The agents need Node 22 or later. Install it, or micromamba to fetch it.")
        create = ["micromamba", "create", "--yes", "--quiet", "--prefix", NODE]
        subprocess.run([*create, "--channel", "conda-forge", "nodejs=22"], check=True)
    install = ["npm", "install", *PACKAGES, "--prefix", FOLDER, "--ignore-scripts", "--silent"]
    subprocess.run(install, check=True, env={**os.environ, "PATH": _search_path()})


if __name__ == "__main__" and not is_installed():
    _install()
