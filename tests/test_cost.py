"""`Usage.cost`, and budgets in dollars."""

import asyncio
import os
import pickle
import subprocess
import sys
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial

import pytest
from genai_prices.data_snapshot import get_snapshot

from dripstone import (
    Agent,
    Capabilities,
    ConfigurationError,
    DripstoneError,
    LimitError,
    Limits,
    ModelResponse,
    Prices,
    ProviderError,
    Usage,
)
from dripstone.model import ModelRequest
from dripstone.prices import Listed
from dripstone.protocols import anthropic, gemini, responses
from dripstone.testing import Reply, ScriptedProvider
from tests.support import ADA, Person, scripted, shared_files

OWN = Prices(input=1000, output=2000)  # so that a scripted call, of 5 and 10 tokens, is 2.5 cents


def listed_prices(provider, model):
    """Dollars for a million tokens of a short prompt: input, cache read, cache write, output."""
    entry = get_snapshot().find_provider_model(model, None, provider, None)[1]
    prices = entry.get_prices(datetime.now(UTC))
    names = "input_mtok", "cache_read_mtok", "cache_write_mtok", "output_mtok"
    found = (getattr(prices, name) or prices.input_mtok for name in names)
    return [getattr(price, "base", price) for price in found]


def by_hand(usage, prices):
    uncached = usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens
    counts = uncached, usage.cache_read_tokens, usage.cache_write_tokens, usage.output_tokens
    return sum(count * price for count, price in zip(counts, prices, strict=True)) / 1_000_000


VENDORS = {
    "responses": (responses, "openai", "gpt-6-luna"),
    "messages": (anthropic, "anthropic", "claude-sonnet-4-6"),
    "gemini": (gemini, "google", "gemini-2.5-flash"),
}


@pytest.mark.parametrize("folder", VENDORS)
def test_recorded_usage_costs_what_the_vendors_prices_add_up_to(folder):
    protocol, provider, model = VENDORS[folder]
    files = shared_files(f"recorded/{folder}", "*.sse")
    if files[0].values == (None,):
        pytest.skip("DRIPSTONE_SHARED is not set")
    usages = []
    for file in files:
        decoder = protocol.WIRE.decoder(ModelRequest(model=model, messages=()), Limits())
        with suppress(DripstoneError):
            decoder.feed(file.values[0].read_bytes())
        usages += [decoder.usage] if decoder.usage else []
    prices = listed_prices(provider, model)
    priced = [usage.at(Listed(provider, model)) for usage in usages]
    assert len(priced) > 3
    assert [each.cost for each in priced] == [by_hand(usage, prices) for usage in usages]
    assert sum(priced, Usage()).cost == sum(by_hand(usage, prices) for usage in usages)


@pytest.mark.parametrize("folder", VENDORS)
def test_cached_tokens_have_their_own_prices(folder):
    _, provider, model = VENDORS[folder]
    usage = Usage(9000, 700, False, 6000, 2000, 300)
    prices = listed_prices(provider, model)
    assert prices[1] < prices[0]
    assert usage.at(Listed(provider, model)).cost == by_hand(usage, prices)


def test_a_long_prompts_higher_rate_applies_to_it_and_not_to_a_sum_of_short_ones():
    luna = Listed("openai", "gpt-6-luna")
    short, long = Usage(10_000, 0).at(luna), Usage(300_000, 0).at(luna)
    thirty = sum([short] * 30, Usage())
    assert thirty.cost == 30 * short.cost < long.cost
    assert (thirty + long).cost == thirty.cost + long.cost
    assert len(thirty.charges) == 1


async def test_a_run_is_priced_by_its_model(server):
    result = await server.agent("openai/gpt-6-luna", ADA)("go").collect()
    assert result.usage.cost == by_hand(result.usage, listed_prices("openai", "gpt-6-luna")) > 0
    assert pickle.loads(pickle.dumps(result)).usage.cost == result.attempts[0].usage.cost


@pytest.mark.parametrize("model", ["openai/no-such-model", "vllm/gpt-6-luna"])
async def test_an_unknown_price_is_none(server, model):
    usage = (await server.agent(model, ADA)("go").collect()).usage
    assert usage.cost is None
    assert (usage + Usage(5, 10).at(OWN)).cost is None


async def test_your_own_prices_are_used_and_a_call_with_no_counts_is_not_free():
    assert (await scripted(ADA, prices=OWN)("go").collect()).usage.cost == Decimal("0.025")
    silent = Reply('{"name": "Ada", "age": 36}', usage=None)
    assert (await scripted(silent, prices=OWN)("go").collect()).usage.cost is None
    with pytest.raises(ConfigurationError, match="prices"):
        scripted(prices=Prices(input=-1, output=1))


def test_max_cost_stops_a_batch_and_what_was_paid_for_is_delivered(tmp_path):
    provider, outcomes = ScriptedProvider(ADA, repeat=True, delay=0.001), []
    agent = Agent("m", provider=provider, output_model=Person, prices=OWN)
    batch = agent.map(map(str, range(100)), concurrency=20, max_cost=0.2, journal=tmp_path / "j")
    with pytest.raises(LimitError, match=r"\$0\.20.*max_cost"):
        outcomes.extend(batch)
    assert len(outcomes) == len(provider.requests) == 8
    assert batch.progress.usage.cost == Decimal("0.2")

    again = agent.map(["0"], journal=tmp_path / "j")
    assert (next(again).usage.cost, again.progress.usage.cost) == (Decimal("0.025"), 0)


async def test_max_cost_stops_a_run_before_its_next_call():
    agent = scripted("No.", "No.", ADA, prices=OWN, limits=Limits(max_cost=0.04))
    with pytest.raises(LimitError, match="max_cost") as caught:
        await agent("go").collect()
    assert caught.value.usage.cost == Decimal("0.05")


def test_a_budget_with_no_known_price_is_refused():
    with pytest.raises(ConfigurationError, match="No price is known for test"):
        scripted().map(["a"], max_cost=1)
    with pytest.raises(ConfigurationError, match="No price is known for vllm/m"):
        Agent("openai/gpt-6-luna", fallback=["vllm/m"], limits=Limits(max_cost=1))


def test_prices_are_loaded_only_when_a_cost_is_read(server):
    program = f"""
import sys
from dripstone import Agent
agent = Agent("openai/gpt-6-luna", base_url={server.url!r}, api_key="k")
usage = next(agent.map(["Hello"])).usage
assert "genai_prices" not in sys.modules
assert usage.cost > 0
"""
    server.play("Hi")
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_command_line_shows_the_total_and_stops_at_its_budget(server, tmp_path):
    for number in range(20):
        (tmp_path / f"{number}.txt").write_text(f"Document {number}")
    server.play(ADA)
    command = [
        sys.executable,
        "-m",
        "dripstone",
        "extract",
        "--no-evidence",
        tmp_path,
        "-s",
        "name, age int",
    ]
    command += ["-m", "openai/gpt-6-luna", "--base-url", server.url]
    settings = os.environ | {"OPENAI_API_KEY": "k", "XDG_CACHE_HOME": str(tmp_path / ".cache")}
    run = partial(subprocess.run, env=settings, capture_output=True, text=True)
    stopped = run([*command, "--max-cost", "0.00002"])
    assert stopped.returncode == 5
    assert "Raise --max-cost" in stopped.stderr
    assert len(server.requests) < 20
    assert "tokens used, for $0.0000" in run(command).stderr


SILENT = Reply('{"name": "Ada", "age": 36}', usage=None)


async def test_a_budget_holds_when_the_server_reports_no_tokens():
    provider = ScriptedProvider(SILENT, repeat=True)
    agent = Agent("m", provider=provider, output_model=Person, prices=OWN)
    with pytest.raises(LimitError, match="max_cost"):
        [outcome async for outcome in agent.map(["word " * 2000] * 40, max_cost=0.01)]
    assert len(provider.requests) == 1

    agent = scripted(Reply("No.", usage=None), ADA, prices=OWN, limits=Limits(max_cost=0.01))
    with pytest.raises(LimitError, match="max_cost"):
        await agent("word " * 2000).collect()


class Metered:
    capabilities = Capabilities()

    async def complete(self, request, context):
        await asyncio.sleep(0.01)
        return ModelResponse("Hi", Usage(len(request.messages[0].text) // 4, 0))


@pytest.mark.parametrize("has_dear_fallback", [False, True])
def test_a_batch_overshoots_by_one_call_at_most_when_later_calls_are_dearer(has_dear_fallback):
    agent = Agent("dear", provider=Metered(), prices=Prices(input=1000, output=1000))
    if has_dear_fallback:
        spent_quota = ScriptedProvider("Hi", *[ProviderError("No credit", status=402)] * 30)
        agent = Agent("m", provider=spent_quota, prices=Prices(input=1, output=1), fallback=[agent])
    batch = agent.map(["tiny"] + ["word" * 300] * 30, max_cost=1)  # 30 cents each
    with pytest.raises(LimitError):
        list(batch)
    assert 1 <= batch.progress.usage.cost < Decimal("1.31")


def test_runs_that_the_budget_cuts_short_count_toward_the_total():
    provider = ScriptedProvider("No.", repeat=True, delay=0.001)
    batch = Agent("m", provider=provider, output_model=Person, prices=OWN).map(
        ["a", "b", "c"], max_cost=0.2
    )
    with pytest.raises(LimitError):
        list(batch)
    assert batch.progress.usage.cost == len(provider.requests) * Decimal("0.025") >= Decimal("0.2")
