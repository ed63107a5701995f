"""The app of the tests on Kafka."""

import os
from pathlib import Path

from contextloop.pipeline import App

app = App()
app.stat(
    "spend", type="sale", by="shop/{payload.shop}", window=os.environ.get("WINDOW", "1h"), sum="payload.usd"
)
totals = app.Table("totals", default=int)
shown = app.Lines("total")
app.stat("capped", type="visit", window="1h", count=True, max_rows=1)


@app.agent("sale")
async def add_up(stream):
    async for shop, event in stream.group_by(lambda event: f"shop/{event.payload['shop']}").items():
        totals[shop] += event.payload["usd"]
        shown[shop] = str(totals[shop])
        if needs := event.payload.get("needs"):
            Path(needs).read_text()
