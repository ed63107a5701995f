"""Answers from documents that change mid-conversation: indexes built once or on a timer, and contextloop.

    uv run --with torch --with transformers python -m bench.documents [--brokers HOST:PORT] [--json]

The reader is a real model and needs those two packages, which nothing else here does. With `--brokers`, the
facts go through a running pipeline from a second client, and a question follows an update by one second.
"""

import argparse
import contextlib
import functools
import json
import re
import time
from collections import Counter, defaultdict

import numpy as np

import contextloop
from bench import documents_corpus as corpus
from contextloop._recall.embedder import Embedder
from contextloop._recall.options import DEFAULT_MODEL

TOP_K = 3
SECONDS_TO_TYPE = 1.0


class VectorIndex:
    """Ordinary top-k retrieval, with the embedding model that recall uses. A rebuild takes no time."""

    def __init__(self, embed, chunk, rebuild_seconds, k=TOP_K):
        self._embed, self._chunk, self._k = embed, chunk, k
        self._rebuild_seconds = rebuild_seconds
        self._built = None

    def retrieve(self, question, values, now):
        period = now // self._rebuild_seconds
        if period != self._built:
            self._built = period
            self._chunks = [self._chunk(product, topic, value) for (product, topic), value in values.items()]
            self._vectors = np.array([self._embed(chunk) for chunk in self._chunks])
        nearest = np.argsort(-self._vectors @ self._embed(question))[: self._k]
        return "\n".join(self._chunks[index] for index in nearest)


def baselines():
    embedder = Embedder(DEFAULT_MODEL)
    embed = functools.cache(lambda text: np.frombuffer(embedder.embed(text), np.float32))

    def fact_line(product, topic, value):
        return "{} {name}: {value}".format(product, **corpus.fact(topic, value))

    return {
        "index built once": VectorIndex(embed, corpus.paragraph, float("inf")),
        "index rebuilt every 5 minutes": VectorIndex(embed, corpus.paragraph, 300),
        "index rebuilt every minute": VectorIndex(embed, corpus.paragraph, 60),
        "index always current": VectorIndex(embed, corpus.paragraph, 1),
        "index always current, top 1": VectorIndex(embed, corpus.paragraph, 1, k=1),
        "index always current, of facts": VectorIndex(embed, fact_line, 1),
    }


def gather(writer, agent, values, conversations, pause):
    """Play the conversations. Yields each question with the text that each method gives the reader."""
    for (product, topic), value in values.items():
        writer.emit("fact", corpus.subject(product), corpus.fact(topic, value))
    writer.flush()
    time.sleep(pause)
    indexes, now = baselines(), 0
    for product, steps in conversations:
        with agent.run(reads=[corpus.subject(product)]) as run:
            for step in steps:
                if isinstance(step, corpus.Update):
                    values[product, step.topic] = step.value
                    writer.emit("fact", corpus.subject(product), corpus.fact(step.topic, step.value))
                    time.sleep(pause)
                    continue
                texts = {"contextloop run.context": run.context().text}
                hits = run.recall(step.text, limit=TOP_K, kinds=["document"])
                texts["contextloop recall"] = "\n".join(hit.text for hit in hits)
                now += corpus.TURN_SECONDS
                yield (
                    step,
                    {name: each.retrieve(step.text, values, now) for name, each in indexes.items()} | texts,
                )
        # So that updates fall at every phase of a timer.
        now += corpus.TURN_SECONDS


def load_reader(name):
    """A function from a text and a question to the answer and the prompt's size in the reader's tokens."""
    import torch
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    torch.set_num_threads(1)
    tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModelForSeq2SeqLM.from_pretrained(name)

    @functools.cache
    def read(text, question):
        prompt = tokenizer(f"{text}\n\nAnswer from the text above. {question}", return_tensors="pt")
        answer = model.generate(**prompt, max_new_tokens=8, do_sample=False)[0]
        return tokenizer.decode(answer, skip_special_tokens=True), prompt.input_ids.shape[1]

    return read


def numbers(text):
    return [int(number) for number in re.findall(r"\d+", text)]


def score(asked, read):
    """An answer is judged by its first number. A prompt is stale if it has the old value and not the new."""
    totals = defaultdict(Counter)
    for question, texts in asked:
        for method, text in texts.items():
            answer, tokens = read(text, question.text)
            said = numbers(answer)[:1]
            totals[method].update(
                questions=1,
                correct=said == [question.answer],
                about_an_update=question.old is not None,
                stale_answers=said == [question.old],
                stale_prompts=question.old in numbers(text) and question.answer not in numbers(text),
                tokens=tokens,
            )
    for method, total in totals.items():
        counts = {name: int(total[name]) for name in ("about_an_update", "stale_answers", "stale_prompts")}
        yield {
            "method": method,
            "questions": total["questions"],
            "accuracy": round(total["correct"] / total["questions"], 3),
            **counts,
            "mean_tokens": round(total["tokens"] / total["questions"]),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--reader", default="google/flan-t5-base", help="a sequence-to-sequence model")
    parser.add_argument("--conversations", type=int, default=len(corpus.PRODUCTS))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--brokers", help="Kafka, with both loops running; by default, all is in memory")
    parser.add_argument("--namespace")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    values, conversations = corpus.generate(options.conversations, options.seed)
    with contextlib.ExitStack() as clients:
        if options.brokers:
            connect = functools.partial(contextloop.connect, options.brokers, namespace=options.namespace)
            writer, agent = clients.enter_context(connect()), clients.enter_context(connect())
        else:
            writer = agent = clients.enter_context(contextloop.testing.connect())
        asked = list(gather(writer, agent, values, conversations, SECONDS_TO_TYPE if options.brokers else 0))
    for row in score(asked, load_reader(options.reader)):
        print(json.dumps(row) if options.json else "  ".join(f"{k}={v}" for k, v in row.items()))


if __name__ == "__main__":
    main()
