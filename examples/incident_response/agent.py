"""The decisions. A few rules over the context's text stand where a model would."""

import re

from contextloop import Call, Done, Wait


def decide(step):
    text = step.context.text
    if "OPEN " not in text:
        return Done(f"resolved after {step.state.get('tried', 'nothing')}")
    if step.last and not step.last.ok:
        return Done(f"paging a person: {step.last.error}", ok=False)
    if "tried" in step.state:
        return Wait(timeout=300)
    call = choose(text)
    step.state["tried"] = call.tool
    return call


def choose(text):
    """With nothing to go on, high CPU calls for a larger instance."""
    deploy = re.search(r"CHANGE .* (service/\S+) deploy (\S+) ->", text)
    best_fix = re.search(r"Resolved high_cpu after: (\w+)", text)
    if deploy and best_fix and best_fix[1] == "rollback":
        return Call("rollback", service=deploy[1], version=deploy[2])
    return Call("scale_up", size="xl")
