"""Your own agents, tables and statistics, run exactly once by the workers and by `testing`.

```python
app = App()
calls = app.Table("calls", default=int)
busy = app.Lines("busy", expires="10m")

@app.agent("tool_call")
async def count(stream):
    async for run, event in stream.items():
        calls[run] += 1
        if calls[run] > 50:
            busy[run] = "This run has made over 50 calls. Sum up and stop."
```
"""

from contextloop.pipeline._app import App
from contextloop.pipeline._streams import Event, Stream
from contextloop.pipeline._tables import Lines, Table
from contextloop.pipeline._windows import WindowedTable, Windows

__all__ = ["App", "Event", "Lines", "Stream", "Table", "WindowedTable", "Windows"]
