"""Has Harbor convert two of the recorded logs to ATIF. It needs Python 3.12, and `pip install harbor`."""

import json
import os
import shutil
import tempfile
from pathlib import Path

from record_programs import HERE


def record(folder):
    # Without this, LiteLLM fetches its list of prices on import.
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    from harbor.agents.installed.codex import Codex
    from harbor.agents.installed.gemini_cli import GeminiCli

    shutil.copy(HERE / "codex.jsonl", folder / "rollout-1.jsonl")
    gemini = GeminiCli(logs_dir=folder, model_name="google/scripted")
    trajectories = {
        "codex": Codex(logs_dir=folder, model_name="openai/scripted")._convert_events_to_trajectory(folder),
        "gemini_cli": gemini._convert_gemini_to_atif(gemini._load_gemini_session(HERE / "gemini_cli.jsonl")),
    }
    for name, trajectory in trajectories.items():
        (HERE / f"atif_{name}.json").write_text(json.dumps(trajectory.to_json_dict()) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        record(Path(name))
