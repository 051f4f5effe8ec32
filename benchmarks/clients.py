"""Each library doing each job, the way its own documentation shows.

A job is `async (workload, tick) -> output`, and calls `tick()` for each preview or item it reads.
"""

import os
from functools import cache

from benchmarks.workloads import Person, model_of

MESSAGES = [{"role": "user", "content": "Extract the data."}]
PROMPT = MESSAGES[0]["content"]
QUIET = {
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
    "OTEL_SDK_DISABLED": "true",
    "BAML_LOG": "off",
    "TIMBAL_LOG_LEVEL": "ERROR",
    "TIMBAL_OPENAI_API": "chat_completions",
}
IMPORTS = {
    "dripstone": "from dripstone import Agent",
    "openai": "from openai import AsyncOpenAI",
    "instructor": "from instructor import from_openai",
    "pydantic-ai": "from pydantic_ai import Agent",
    "timbal": "from timbal import Agent",
    "baml": "from baml_py import BamlRuntime",
}


def dripstone(url):
    from dripstone import Agent, Delta

    @cache
    def agent(workload, model):
        return Agent(f"openai-chat/{workload}", base_url=url, api_key="none", output_model=model)

    async def plain(workload, tick):
        return (await agent(workload, model_of(workload))(PROMPT).collect()).output

    async def previews(workload, tick):
        async for event in agent(workload, model_of(workload)).stream_partial(PROMPT):
            if isinstance(event, Delta):
                tick(event.value.value)
        return event.result.output

    async def patches(workload, tick):
        async for event in agent(workload, model_of(workload)).stream_partial(PROMPT):
            if isinstance(event, Delta):
                tick(event.value.patch)
        return event.result.output

    async def items(workload, tick):
        async for event in agent(workload, Person).stream_iterable(PROMPT):
            if isinstance(event, Delta):
                tick(event.value.value)
        return {"items": event.result.output}

    return {"plain": plain, "previews": previews, "patches": patches, "items": items}


def aiohttp(url):
    """The floor: it only reads the bytes."""
    import aiohttp

    session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))

    async def previews(workload, tick):
        request = {"model": workload, "stream": True}
        async with session.post(f"{url}/chat/completions", json=request) as response:
            while await response.content.readany():
                pass

    return {"previews": previews}


def openai(url):
    from openai import AsyncOpenAI

    completions = AsyncOpenAI(base_url=url, api_key="none").chat.completions

    def request(workload):
        return {"model": workload, "messages": MESSAGES, "response_format": model_of(workload)}

    async def plain(workload, tick):
        return (await completions.parse(**request(workload))).choices[0].message.parsed

    async def previews(workload, tick):
        async with completions.stream(**request(workload)) as stream:
            async for event in stream:
                if event.type == "content.delta" and event.delta:
                    tick(event.parsed)
            return (await stream.get_final_completion()).choices[0].message.parsed

    return {"plain": plain, "previews": previews}


def instructor(url):
    import instructor
    from openai import AsyncOpenAI

    sdk = AsyncOpenAI(base_url=url, api_key="none")
    client = instructor.from_openai(sdk, mode=instructor.Mode.JSON_SCHEMA)

    def request(workload):
        return {
            "model": workload,
            "messages": [*map(dict, MESSAGES)],
            "response_model": model_of(workload),
        }

    async def plain(workload, tick):
        return await client.create(**request(workload))

    async def previews(workload, tick):
        async for partial in client.create_partial(**request(workload), strict=False):
            tick(partial)
        return partial

    async def items(workload, tick):
        options = request(workload) | {"model": workload.replace("people", "tasks")}
        people = []
        async for person in client.create_iterable(**options | {"response_model": Person}):
            tick(person)
            people.append(person)
        return {"items": people}

    return {"plain": plain, "previews": previews, "items": items}


def pydantic_ai(url):
    from pydantic_ai import Agent, NativeOutput
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    @cache
    def agent(workload):
        model = OpenAIChatModel(workload, provider=OpenAIProvider(base_url=url, api_key="none"))
        return Agent(model, output_type=NativeOutput(model_of(workload)))

    async def plain(workload, tick):
        return (await agent(workload).run(PROMPT)).output

    async def previews(workload, tick):
        async with agent(workload).run_stream(PROMPT) as run:
            async for partial in run.stream_output(debounce_by=None):
                tick(partial)
            return await run.get_output()

    return {"plain": plain, "previews": previews}


def timbal(url):
    from timbal import Agent

    @cache
    def agent(workload):
        options = {"base_url": url, "api_key": "none", "output_model": model_of(workload)}
        return Agent(name="bench", model=f"openai/{workload}", **options)

    async def plain(workload, tick):
        return (await agent(workload)(prompt=PROMPT).collect()).output

    return {"plain": plain}


BAML = """
class Finding {
  title string
  severity "low" | "medium" | "high"
  score float
  due string
  detail string
}
class Section {
  heading string
  findings Finding[]
}
class Report {
  title string
  sections Section[]
  summary string
}
function Extract() -> Report {
  client Bench
  prompt #"{{ _.role("user") }} Extract the data. {{ ctx.output_format }}"#
}
client<llm> Bench {
  provider openai-generic
  options {
    base_url env.BENCH_URL
    model env.BENCH_MODEL
  }
}
generator bench {
  output_type "python/pydantic"
  output_dir "../"
  version "VERSION"
}
"""


def baml(url):
    import subprocess
    import sys
    import tempfile
    from importlib.metadata import version
    from pathlib import Path

    with tempfile.TemporaryDirectory() as folder:
        (source := Path(folder, "baml_src")).mkdir()
        (source / "bench.baml").write_text(BAML.replace("VERSION", version("baml-py")))
        generate = [Path(sys.executable).with_name("baml-cli"), "generate", "--from", source]
        subprocess.run(generate, check=True, capture_output=True)
        sys.path.append(folder)
        from baml_client.async_client import b

    async def previews(workload, tick):
        os.environ.update(BENCH_URL=url, BENCH_MODEL=workload)
        stream = b.stream.Extract()
        async for partial in stream:
            tick(partial)
        return await stream.get_final_response()

    return {"previews": previews}


LIBRARIES = {
    make.__name__.replace("_", "-"): make
    for make in (dripstone, aiohttp, openai, instructor, pydantic_ai, timbal, baml)
}
