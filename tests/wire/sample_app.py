"""The app that `make_samples.py` runs. It stores one row of each kind."""

from contextloop.pipeline import App

app = App()
app.stat("spend", type="model_call", window="24h", sum="payload.usd")
app.stat("models", type="model_call", window="24h", distinct="payload.model")
spent = app.Table("spent", default=float)
hourly = app.Table("hourly", default=int).tumbling("1h")
budget = app.Lines("budget")


@app.agent("model_call")
async def add_up(stream):
    async for run, event in stream.items():
        spent[run] += event.payload["usd"]
        hourly[run] += 1
        budget[run] = f"This run has spent ${spent[run]:.2f}."
