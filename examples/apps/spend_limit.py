"""Tell a run when it nears its budget, and when it has spent it.

contextloop dev --app examples/apps/spend_limit.py
contextloop emit model_call run/1 '{"usd": 4.2}'
contextloop context run/1
"""

from dataclasses import dataclass

from contextloop.pipeline import App

LIMIT_USD = 5.00


@dataclass
class ModelCall:
    usd: float


app = App()
spent = app.Table("spent", default=float, expires="7d")
budget = app.Lines("budget", expires="7d")


@app.agent("model_call", value_type=ModelCall)
async def limit_spend(stream):
    async for run, event in stream.items():
        spent[run] += event.payload.usd
        used = f"This run has spent ${spent[run]:.2f} of its ${LIMIT_USD:.2f}."
        if spent[run] >= LIMIT_USD:
            budget[run] = f"{used} Stop, and report what you have."
        elif spent[run] >= 0.8 * LIMIT_USD:
            budget[run] = f"{used} Start to wrap up."
