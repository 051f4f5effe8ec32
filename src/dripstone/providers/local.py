"""A real model in this process, through mistral.rs, with the schema enforced while decoding."""

import asyncio
import gc
import json
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from dripstone.attempts import Usage
from dripstone.errors import ConfigurationError, ProviderError
from dripstone.model import Capabilities, ModelRequest, ModelResponse, RunContext

DEFAULT_MAX_TOKENS = 4096  # a small model can repeat itself until its context is full
CAPABILITIES = Capabilities(
    dialect="compatible", shows_schema=False, tools=False, images=False, documents=False
)
_SMALL_MODEL_BYTES = 1_500_000_000  # smaller models lose too much at four bits

_runners: dict[str, Any] = {}
_loading = threading.Lock()


class LocalProvider:
    def __init__(self, capabilities: Capabilities) -> None:
        self.capabilities = capabilities

    async def complete(self, request: ModelRequest, context: RunContext) -> ModelResponse:
        loop = asyncio.get_running_loop()
        chunks: asyncio.Queue[Any] = asyncio.Queue()
        wanted = threading.Semaphore(0)
        stopped = threading.Event()

        def work() -> None:
            def send(chunk: Any) -> None:
                if not stopped.is_set() and not loop.is_closed():
                    loop.call_soon_threadsafe(chunks.put_nowait, chunk)

            try:
                runner = _runner(request.model)
                if not stopped.is_set():
                    # Dropping this iterator is what stops the engine.
                    for chunk in _generate(runner, request):
                        send(chunk)
                        if chunk.choices[0].finish_reason or (
                            wanted.acquire() and stopped.is_set()
                        ):
                            return
                    raise ProviderError("The embedded model stopped without a reason. Try again.")
            except BaseException as error:  # a panic in Rust is not an Exception
                send(_explained(error, request.model))

        threading.Thread(target=work, name="dripstone-local", daemon=True).start()
        try:
            while True:
                chunk = await _next(chunks, request.model, context.progress)
                if isinstance(chunk, Exception):
                    raise chunk
                choice = chunk.choices[0]
                context.progress(len(choice.delta.reasoning_content or ""))
                await context.emit(choice.delta.content or "")
                if choice.finish_reason:
                    return _response(chunk)
                wanted.release()
        finally:
            stopped.set()
            wanted.release()


async def _next(chunks: asyncio.Queue[Any], model: str, progress: Callable[[], None]) -> Any:
    while model not in _runners and chunks.empty():
        progress()  # a download is not a stall
        await asyncio.sleep(0.05)
    return await chunks.get()


def _response(chunk: Any) -> ModelResponse:
    reason = chunk.choices[0].finish_reason
    if reason not in ("stop", "length"):
        raise ProviderError(f"The embedded model ended with {reason!r}. Try a simpler schema.")
    usage = Usage(chunk.usage.prompt_tokens, chunk.usage.completion_tokens) if chunk.usage else None
    return ModelResponse(usage=usage, finish=reason)


def _generate(runner: Any, request: ModelRequest) -> Any:
    import mistralrs

    messages = [{"role": "system", "content": request.system}] if request.system else []
    for message in request.messages:
        role = "assistant" if message.role == "assistant" else "user"
        messages.append({"role": role, "content": message.text})
    options: dict[str, Any] = {
        "max_tokens": request.max_tokens or DEFAULT_MAX_TOKENS,
        "temperature": request.temperature or 0,
    }
    if request.output_schema:
        # Free whitespace is slow to write, and small models get stuck in it.
        layout = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
        grammar = json.dumps({**request.output_schema.json_schema, "x-guidance": layout})
        options |= {"grammar_type": "json_schema", "grammar": grammar}
    return runner.send_chat_completion_request(
        mistralrs.ChatCompletionRequest(
            model="default", messages=messages, stream=True, **options | dict(request.params)
        )
    )


def _runner(model: str) -> Any:
    with _loading:
        if model not in _runners:
            os.environ.setdefault("RUST_LOG", "off")
            import mistralrs

            folder = _fetch(model)
            size = sum(file.stat().st_size for file in folder.glob("*.safetensors"))
            with _without_terminal():
                _runners[model] = mistralrs.Runner(
                    cast(Any, mistralrs.Which.Plain(model_id=str(folder))),
                    in_situ_quant="Q8_0" if size < _SMALL_MODEL_BYTES else "Q4K",
                )
        return _runners[model]


def _fetch(model: str) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import tqdm

    class Bar(tqdm):
        """Drawn only on a terminal, for a download that takes a while, and then cleared."""

        def __init__(self, *args: Any, **options: Any) -> None:
            options |= {"disable": None, "delay": 0.5, "leave": False}
            super().__init__(*args, **options)  # type: ignore[no-untyped-call]

    if (folder := Path(model).expanduser()).is_dir():
        return folder
    patterns = ["*.json", "*.safetensors", "*.jinja"]
    fetched = snapshot_download(
        model, allow_patterns=patterns, ignore_patterns=["*/*"], tqdm_class=Bar
    )
    gc.collect()  # the hub leaves its bars open until they are collected
    return Path(fetched)


@contextmanager
def _without_terminal() -> Iterator[None]:
    """The loader draws progress bars straight on file descriptor 2, and has no switch for it."""
    if not os.isatty(2):
        yield
        return
    saved = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


def _explained(error: BaseException, model: str) -> Exception:
    if isinstance(error, ProviderError):
        return error
    if isinstance(error, ImportError):
        return ConfigurationError(
            'local/ needs the extra "local". In a clone of Dripstone, run: pip install ".[local]"'
        )
    if model not in _runners:
        return ConfigurationError(
            f"Cannot load {model!r}: {error}\nAfter local/, give a Hugging Face model id or a "
            "folder with safetensors weights, such as local/HuggingFaceTB/SmolLM2-360M-Instruct."
        )
    return ProviderError(
        f"The embedded model failed: {error}\nShorten the prompt or simplify the schema."
    )
