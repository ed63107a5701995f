"""The estimate, against real tokenizers. These two have small vocabularies, so they spend more than most."""

import base64
import json
import random
import statistics
import uuid

import pytest
from tokenizers import Tokenizer

from contextloop._memory.context.tokens import estimate
from tests.support.scene import Scene
from tests.support.shared import AGENT_SETS, agent_events

RANDOM = random.Random(1)
TEXTS = [
    'FAILED 14:32 scale_up(size=xl) in run/4711: "already at maximum size"',
    "The customer would like to know when the refund for her second order will arrive.",
    "SELECT T1.name, COUNT(*) FROM singer AS T1 JOIN concert AS T2 ON T1.id = T2.singer_id GROUP BY 1;",
    "数据库连接失败。请稍后重试",
    "Ошибка подключения к базе данных",
    "Die Datenbankverbindungszeichenfolge ist ungültig.",
    "🙂🚀🔋📶",
    base64.b64encode(RANDOM.randbytes(300)).decode(),
    RANDOM.randbytes(200).hex(),
    " ".join(str(uuid.UUID(int=RANDOM.getrandbits(128))) for _ in range(9)),
]


@pytest.fixture(scope="module", params=["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def count(request):
    try:
        tokenizer = Tokenizer.from_pretrained(request.param).compile()
    except OSError as error:
        pytest.skip(f"cannot download the tokenizer of {request.param}: {error}")
    return lambda text: len(tokenizer.encode(text).ids)


def test_the_estimate_is_not_below_the_real_count(count):
    assert [text for text in TEXTS if estimate(text) < count(text)] == []


def test_contexts_of_real_runs_are_within_budget_and_not_far_below(count):
    ratios = []
    for name in AGENT_SETS:
        scene = Scene()
        for index, line in enumerate(agent_events(name).read_bytes().splitlines()[:500]):
            scene.emit(**(form := json.loads(line)))
            if index % 10 == 9:
                rendered = scene.render(form["subject"])
                ratios.append(count(rendered.text) / rendered.tokens)
    assert max(ratios) <= 1
    assert statistics.median(ratios) > 0.6
