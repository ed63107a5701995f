"""The user's app that every worker runs. Calls are regrouped by tool, so most cross partitions."""

from contextloop.pipeline import App

app = App()
app.stat("serials", type="tool_call", by="tool/{payload.tool}", window="7d", sum="payload.arguments.n")
calls = app.Table("calls", default=int)
shown = app.Lines("shown")


@app.agent("tool_call")
async def count(stream):
    async for tool, _ in stream.group_by(lambda event: f"tool/{event.payload['tool']}").items():
        calls[tool] += 1
        shown[tool] = str(calls[tool])
