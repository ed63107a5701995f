"""Records a conversation of the OpenHands SDK, with its real tools and a scripted model.

It needs Python 3.12, and `pip install openhands-sdk openhands-tools`.
"""

import json
import os
import tempfile
from pathlib import Path

from record_programs import TASK, keep

STEPS = [
    ("terminal", {"command": "sh build.sh", "summary": "Builds"}),
    ("file_editor", {"command": "view", "path": "{shop}/absent.txt"}),
    ("file_editor", {"command": "create", "path": "{shop}/config.txt", "file_text": "fine\n"}),
    ("terminal", {"command": "sh build.sh", "summary": "Builds again"}),
    ("terminal", {"command": "sleep 2; echo 'tests failed'; (exit 3)", "timeout": 1}),
    ("terminal", {"command": "", "timeout": 9}),
    ("no_such_tool", {}),
    ("finish", {"message": "It passes."}),
]


def record(home):
    # These are read on import. Without the last, LiteLLM fetches its list of prices.
    os.environ.update(HOME=str(home), PATH="/usr/bin:/bin", LITELLM_LOCAL_MODEL_COST_MAP="True")
    from openhands.sdk import Agent, Conversation, Message, Tool
    from openhands.sdk.llm import MessageToolCall
    from openhands.sdk.testing import TestLLM
    from openhands.tools.file_editor import FileEditorTool
    from openhands.tools.terminal import TerminalTool

    shop = home / "shop"
    shop.mkdir()
    (shop / "build.sh").write_text("cat config.txt\n")
    answers = []
    for number, (name, arguments) in enumerate(STEPS):
        text = json.dumps(arguments).replace("{shop}", str(shop))
        call = MessageToolCall(id=f"call_{number}", name=name, arguments=text, origin="completion")
        answers.append(Message(role="assistant", content=[], tool_calls=[call]))
    tools = [
        Tool(name=TerminalTool.name, params={"terminal_type": "subprocess"}),
        Tool(name=FileEditorTool.name),
    ]
    agent = Agent(llm=TestLLM.from_messages(answers), tools=tools)
    conversation = Conversation(agent, workspace=shop, persistence_dir=home / "saved", visualizer=None)
    conversation.send_message(TASK)
    conversation.run()
    conversation.close()
    files = sorted(home.glob("saved/*/events/event-*"))
    keep("openhands_sdk.jsonl", "\n".join(json.dumps(json.loads(file.read_text())) for file in files), home)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        record(Path(folder))
