"""The changing-documents benchmark, less its reader, which needs PyTorch."""

from bench import documents, documents_corpus


def test_no_prompt_is_stale_after_an_update_though_a_fixed_index_is(client):
    asked = list(documents.gather(client, client, *documents_corpus.generate(3, seed=1), pause=0))
    rows = {row["method"]: row for row in documents.score(asked, lambda text, question: ("", len(text)))}
    assert rows["index built once"]["stale_prompts"] == 9
    for method in ("contextloop run.context", "contextloop recall"):
        assert rows[method]["stale_prompts"] == 0
        assert all(question.answer in documents.numbers(texts[method]) for question, texts in asked)
