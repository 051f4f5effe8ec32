"""The embedded model: first the parts that need no model, and then a small real one.

Of a real model's answers only the shape is asserted.
"""

import asyncio
import csv
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from dripstone import (
    Agent,
    ConfigurationError,
    DeadlineError,
    Delta,
    Limits,
    ProviderError,
    TruncatedError,
)
from dripstone.errors import PromptTooLongError
from dripstone.model import ModelRequest, Schema
from dripstone.providers.local import engine
from dripstone.providers.local.cache import KeptWeights
from dripstone.providers.local.chat import Reply
from dripstone.providers.local.weights import fetch, on_disk
from tests.real_model import ONE, AnyRealModel, Person
from tests.support import drain, held, outline, require
from tests.test_cli import pdf

LOCAL = "local/HuggingFaceTB/SmolLM2-360M-Instruct"
TINY = "HuggingFaceTB/SmolLM2-135M-Instruct"
ENDLESS = {"model_params": {"ignore_eos": True}, "max_tokens": 8000}


@pytest.fixture
def source(tmp_path, monkeypatch):
    """A folder of made-up weights, and an empty cache."""
    require(importlib.util.find_spec("filelock"), 'the extra "local" is not installed')
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (folder := tmp_path / "model").mkdir()
    (folder / "model.safetensors").write_bytes(b"weights")
    (folder / "config.json").write_text("{}")
    return folder


def place(source, version="1.0"):
    return KeptWeights(on_disk(str(source)), version)


def write(folder):
    (folder / "weights-0.uqff").write_bytes(b"quantised")


def refuse(folder):
    pytest.fail("the weights were written twice")


def folders(kept):
    return [path for path in kept.folder.parent.iterdir() if path.is_dir()]


def test_weights_are_written_once(source, tmp_path):
    assert not place(source).is_present()
    place(source).fill(write)
    place(source).fill(refuse)
    assert place(source).is_intact()
    assert place(source).folder.is_relative_to(tmp_path / "cache" / "dripstone")


def test_another_version_or_quantisation_has_its_own_place(source, monkeypatch):
    place(source).fill(write)
    assert not place(source, "1.1").is_present()
    monkeypatch.setattr("dripstone.providers.local.weights._SMALL_MODEL_BYTES", 0)
    assert not place(source).is_present()


@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "chat_template.jinja"])
def test_a_changed_model_replaces_what_was_kept(source, name):
    place(source).fill(write)
    (source / name).write_bytes(b"WEIGHTS")
    os.utime(source / name, (1, 1))
    kept = place(source)
    assert not kept.is_present()
    kept.fill(write)
    assert kept.is_intact()
    assert folders(kept) == [kept.folder]


@pytest.mark.parametrize("content", [None, b"", b"[]", b"quant", b"quantisEd", b"\xff" * 9])
@pytest.mark.parametrize("name", ["weights-0.uqff", "dripstone-manifest.json"])
def test_damage_is_noticed_and_mended(source, name, content):
    (kept := place(source)).fill(write)
    (kept.folder / name).unlink()
    if content is not None:
        (kept.folder / name).write_bytes(content)
    assert not kept.is_intact()
    kept.fill(write)
    assert kept.is_intact()


WRITER = """
import sys
from tests.test_embedded import place, write
def slowly(folder):
    write(folder)
    print(flush=True)
    input()
place(sys.argv[1]).fill(slowly)
"""


@pytest.fixture
def writer(source):
    """Another process, which is in the middle of writing until its stdin gets a line."""
    command, root = [sys.executable, "-c", WRITER, source], Path(__file__).parent.parent
    with subprocess.Popen(
        command, cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as other:
        assert other.stdout.readline()
        yield other
        other.kill()


def test_a_killed_writer_leaves_nothing_that_is_used_or_stays(source, writer):
    writer.kill()
    writer.wait()
    kept = place(source)
    assert not kept.is_present()
    kept.fill(write)
    assert kept.is_intact()
    assert folders(kept) == [kept.folder]


def test_a_second_process_waits_and_uses_what_the_first_wrote(source, writer):
    with ThreadPoolExecutor() as pool:
        second = pool.submit(place(source).fill, refuse)
        try:
            with pytest.raises(TimeoutError):
                second.result(0.3)
        finally:
            writer.communicate(b"\n")
        second.result()
    assert writer.returncode == 0
    assert place(source).is_intact()


def test_a_write_that_fails_gives_its_space_back(source):
    def fail(folder):
        write(folder)
        raise OSError("No space left on device")

    with pytest.raises(OSError, match="No space"):
        (kept := place(source)).fill(fail)
    assert not folders(kept)


def test_a_full_disk_is_not_written_to(source, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=0))
    with pytest.raises(OSError, match="free space"):
        place(source).fill(refuse)


@pytest.mark.parametrize(
    ("text", "answer", "calls"),
    [
        ('<tool_call>[{"name": "f", "arguments": {"a": [{}]}}]</tool_call>', "", ['{"a": [{}]}']),
        ('<tool_call>[{"name": "f", "arguments": {"a', "", ['{"a']),
        ('{"a": "<tool_call>"}', '{"a": "<tool_call>"}', []),
        ("<tool", "<tool", []),
    ],
)
def test_a_call_is_told_from_an_answer_wherever_the_reply_is_split(text, answer, calls):
    for cut in range(len(text)):
        reply = Reply(ModelRequest(model="m", messages=(), tools=(Schema("f", {}),)))
        shown = reply.feed(text[:cut]) + reply.feed(text[cut:])
        rest, found = reply.close()
        assert (shown + rest, [call.arguments for call in found]) == (answer, calls)


@pytest.fixture(scope="module")
def model_cache(tmp_path_factory):
    asked = os.environ.get("DRIPSTONE_TEST_MODELS")
    require(asked and importlib.util.find_spec("mistralrs"), "DRIPSTONE_TEST_MODELS is not set")
    yield (folder := tmp_path_factory.mktemp("cache"))
    unload()
    shutil.rmtree(folder)


@pytest.fixture
def embedded(model_cache, monkeypatch):
    from huggingface_hub.constants import HF_HOME

    monkeypatch.setenv("HF_HOME", HF_HOME)  # or the downloads would move with XDG_CACHE_HOME
    monkeypatch.setenv("XDG_CACHE_HOME", str(model_cache))


@pytest.fixture
def make(embedded):
    options = {"model": LOCAL, "output_model": Person, "max_tokens": 200, "max_iter": 4}
    return lambda **more: Agent(**options | more)


@pytest.fixture
def tiny(embedded):
    return lambda **more: Agent(
        f"local/{TINY}", **{"output_model": Person, "max_tokens": 200} | more
    )


def worker_of(model):
    return engine.engine_for(model)._worker


def unload():
    """End each model's process, so that the next call starts it again."""
    for each in engine._engines.values():
        if each._worker:
            each._worker.kill()


class TestEmbedded(AnyRealModel):
    pass


async def test_a_tool_round(make):
    def get_age(name: str) -> dict:
        """Get a person's age."""
        asked.append(name)
        return {"name": name, "age": 57}

    asked, agent = [], make(tools=[get_age], capabilities={"tools": True})
    events, error = await drain(agent("How old is Tom Reed? Use the get_age tool."))
    assert error is None
    assert len(asked) == len(set(asked)) >= 1
    assert "reset tool" in outline(events)
    assert Person(**held(events)) == events[-1].result.output


async def test_the_answer_as_a_tool_call(tiny):
    agent = tiny(output_mode="tool", capabilities={"tools": True}, max_tokens=200)
    assert isinstance((await agent(ONE).collect()).output, Person)


async def test_eight_tasks_all_succeed(tiny):
    agent = tiny()
    results = await asyncio.gather(*(agent(ONE).collect() for _ in range(8)))
    assert all(result.output == results[0].output for result in results)


def test_threads_with_event_loops_of_their_own_all_succeed(tiny):
    async def call():
        return (await tiny()(ONE).collect()).output

    with ThreadPoolExecutor(4) as pool:
        outputs = list(pool.map(lambda _: asyncio.run(call()), range(4)))
    assert outputs == [tiny()(ONE).collect_sync().output] * 4


async def test_waiting_for_the_engine_is_not_a_stall(tiny):
    await tiny()(ONE).collect()
    release = threading.Event()
    options = {"model": "default", "messages": "Hi", "max_tokens": 1, "stream": True}
    engine.engine_for(TINY).submit(engine.Call(options, lambda *_: release.wait()))
    try:
        with pytest.raises(DeadlineError, match="did not finish"):  # and not "stalled"
            await tiny(limits=Limits(first_output_timeout=1))(ONE, timeout=3).collect()
    finally:
        release.set()


async def test_a_reader_that_pauses_holds_up_no_other_call(tiny):
    agent = tiny(output_model=None, **ENDLESS | {"max_tokens": 30}, limits=Limits(max_queue=1))
    async with agent("Write a story.") as stream:
        await anext(stream)
        await anext(stream)
        assert (await tiny()(ONE).collect()).output


async def test_a_cancelled_reply_is_not_written_to_its_end(tiny, monkeypatch):
    await tiny()(ONE).collect()
    worker, ends = worker_of(TINY), []
    generate = worker.generate
    monkeypatch.setattr(worker, "generate", lambda *a: ends.append(generate(*a)) or ends[-1])
    async with tiny(output_model=None, **ENDLESS)("Write a long story.") as stream:
        for _ in range(3):
            await anext(stream)
    assert (await tiny()(ONE).collect()).output
    assert ends[0] is None


async def test_a_timeout_stops_the_reading_of_a_long_prompt(tiny, monkeypatch):
    await tiny()(ONE).collect()
    monkeypatch.setattr(worker := worker_of(TINY), "_patience", 0)
    with pytest.raises(DeadlineError):
        await tiny()("word " * 7000, timeout=0.5).collect()
    assert (await tiny()(ONE).collect()).output
    assert not worker.is_alive


async def test_a_process_that_dies_fails_one_call(tiny):
    with pytest.raises(ProviderError, match="its process ended"):
        async for event in tiny(output_model=None, **ENDLESS)("Write a long story."):
            if isinstance(event, Delta):
                worker_of(TINY)._process.kill()
    assert (await tiny()(ONE).collect()).output


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
async def test_memory_stays_flat(tiny):
    pages = []
    for number in range(16):
        await tiny()(f"{number}. {ONE}").collect()
        pages.append(resident_pages(worker_of(TINY)._process.pid))
    assert pages[-1] < pages[2] * 1.1


def resident_pages(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1])


def test_a_second_start_needs_no_network_and_gives_the_same_answer(tiny, monkeypatch):
    first = tiny()(ONE).collect_sync().output
    unload()
    monkeypatch.setattr("dripstone.providers.local.loading.fetch", None)
    assert tiny()(ONE).collect_sync().output == first


def test_a_damaged_or_unwritable_cache_gives_the_same_answer(
    tiny, model_cache, monkeypatch, caplog
):
    first = tiny()(ONE).collect_sync().output
    unload()
    (shard,) = model_cache.glob("dripstone/models/*135M*/*.uqff")
    os.truncate(shard, shard.stat().st_size // 2)
    assert tiny()(ONE).collect_sync().output == first
    assert "damaged" in caplog.text
    assert "cannot be kept" not in caplog.text
    unload()
    monkeypatch.setenv("XDG_CACHE_HOME", str(shard))  # a file, which stops even root
    assert tiny()(ONE).collect_sync().output == first
    assert "cannot be kept" in caplog.text


async def test_the_end_of_the_context(embedded, tmp_path):
    for file in fetch(TINY).files:
        (tmp_path / file.name).symlink_to(file)
    config = json.loads((path := tmp_path / "config.json").read_text())
    path.unlink()
    path.write_text(json.dumps(config | {"max_position_embeddings": 128}))
    agent = Agent(f"local/{tmp_path}", **ENDLESS)
    with pytest.raises(PromptTooLongError, match="128 tokens"):
        await agent("word " * 128).collect()
    with pytest.raises(TruncatedError):
        await agent("word " * 80).collect()


async def test_a_wrong_parameter_is_explained(tiny):
    with pytest.raises(ProviderError, match=r"(?s)colour.*model_params"):
        await tiny(model_params={"colour": 1})(ONE).collect()


@pytest.mark.parametrize("files", [[], ["config.json", "model.safetensors"]])
async def test_a_folder_with_no_model_is_explained(embedded, tmp_path, files):
    for name in files:
        (tmp_path / name).write_text("{}")
    with pytest.raises(ConfigurationError, match="Cannot load"):
        await Agent(f"local/{tmp_path}")("Hello").collect()


@pytest.mark.usefixtures("embedded")
def test_the_command_line_turns_text_files_and_a_pdf_into_a_csv(tmp_path):
    (folder := tmp_path / "in").mkdir()
    (folder / "a.txt").write_text("Maria Lopez is 34.")
    (folder / "b.txt").write_text("Tom Reed is 41.", "utf-16")
    (folder / "c.pdf").write_bytes(pdf("Priya Nair is 28."))
    command = [sys.executable, "-m", "dripstone", "extract", "in", "-s", "name, age int"]
    command += ["-m", LOCAL]
    command += ["-o", "out.csv", "--journal", "j"]
    done = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert b"\r" not in done.stderr  # no progress bar in a pipe
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert [row["source"] for row in rows] == ["in/a.txt", "in/b.txt", "in/c.pdf"]
    assert all(row["name"] and row["age"].isdigit() for row in rows)


def test_a_mirrors_timeout_of_decades_is_cut_to_what_a_socket_can_wait(monkeypatch, tmp_path):
    require(importlib.util.find_spec("huggingface_hub"), 'the extra "local" is not installed')
    import huggingface_hub

    def download(*_, **__):
        assert huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT * 1000 < 2**31
        return tmp_path

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    assert fetch("some/model").folder == tmp_path
