"""A `Source` in a prompt: what each model is sent, and when the file is read."""

import pickle
import threading

import pytest

from dripstone import Agent, Capabilities, Document, ModelResponse, PromptError, Source
from dripstone.sources import text
from tests.test_cli import pdf

LETTER = pdf("Ada is 36.", "Grace is 40.")


class Listener:
    def __init__(self, **capabilities):
        self.capabilities = Capabilities(**capabilities)
        self.heard = []

    async def complete(self, request, context):
        self.heard.append(request.messages[-1].content)
        return ModelResponse("Noted.")


async def sent(prompt, **capabilities):
    model = Listener(**capabilities)
    await Agent("m", provider=model)(prompt).collect()
    (content,) = model.heard
    return content


@pytest.mark.parametrize("kind", [Source, Document])
async def test_a_pdf_goes_whole_to_a_model_that_takes_it_and_otherwise_as_text(kind):
    (whole,) = await sent(kind(LETTER), documents=True)
    assert whole.data == LETTER
    assert await sent(["Who?", kind(LETTER)], documents=False) == (
        "Who?\n\nAda is 36.\n\nGrace is 40."
    )


@pytest.mark.parametrize("cannot", [{"prefers_documents": False}, {"max_media_bytes": 100}])
async def test_a_source_goes_as_text_where_the_whole_pdf_would_not_do(cannot):
    assert await sent(Source(LETTER), documents=True, **cannot) == "Ada is 36.\n\nGrace is 40."


async def test_only_the_selected_pages_are_sent():
    assert await sent(Source(LETTER, pages=[2]), documents=True) == "Grace is 40."
    with pytest.raises(PromptError, match="pages 1 to 2"):
        await sent(Source(LETTER, pages=[3]))


async def test_a_file_is_read_once_and_off_the_event_loop(monkeypatch):
    threads, read = [], text.read
    monkeypatch.setattr(text, "read", lambda f: threads.append(threading.get_ident()) or read(f))
    source = Source(b"Ada is 36.")
    assert [await sent(source), await sent(source)] == ["Ada is 36."] * 2
    assert len(threads) == 1
    assert threads != [threading.get_ident()]


def test_a_file_that_cannot_be_read_fails_alone_in_a_batch(tmp_path):
    (tmp_path / "empty.txt").touch()
    sources = [Source(tmp_path / "gone.txt"), Source(text="Ada"), Source(tmp_path / "empty.txt")]
    model = Listener()
    gone, good, empty = Agent("m", provider=model).map(sources)
    assert "gone.txt: It cannot be read" in gone.error.cause
    assert "empty.txt: It is empty" in empty.error.cause
    assert (good.error, model.heard) == (None, ["Ada"])


def test_a_journal_knows_a_source_by_what_it_says(tmp_path):
    letter, model = tmp_path / "letter.txt", Listener()
    for words in ("Ada is 36.", "Ada is 36.", "Ada is 37."):
        letter.write_text(words)
        batch = Agent("m", provider=model).map(
            [Source(letter)], journal=tmp_path / "journal", journal_key="v1"
        )
        assert [outcome.error for outcome in batch] == [None]
    assert model.heard == ["Ada is 36.", "Ada is 37."]


@pytest.mark.parametrize("source", [Source(LETTER), Source(text="Ada")])
def test_a_source_can_be_sent_to_another_process(source):
    said = source.text
    assert pickle.loads(pickle.dumps(source)).text == said
