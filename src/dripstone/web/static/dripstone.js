// Posts a request to an endpoint that answers with dripstone.web's events, and folds them.
// States are never changed in place, and share whatever an event left alone.

export const initialState = Object.freeze({
  status: "streaming",
  attempt: 0,
  value: undefined,
  items: Object.freeze([]),
  reset: null,
  output: undefined,
  error: null,
});

export function fold(state, event) {
  switch (event.type) {
    case "started":
      return { ...state, attempt: event.attempt };
    case "patch":
      return { ...state, value: event.patch.reduce(applyChange, state.value) };
    case "item":
      return { ...state, items: [...state.items, event.value] };
    case "reset":
      return { ...state, value: undefined, items: [], reset: event.reason };
    case "complete":
      return { ...state, status: "complete", output: event.output };
    case "error":
      return { ...state, status: "error", error: { kind: event.kind, message: event.message } };
    default:
      return state;
  }
}

export function stream(url, body, { onUpdate, signal, headers, ...init } = {}) {
  const controller = new AbortController();
  const stop = AbortSignal.any([controller.signal, signal].filter(Boolean));
  const request = { method: "POST", ...init, headers: new Headers(headers), signal: stop, body };
  if (!(body instanceof FormData)) {
    request.body = JSON.stringify(body);
    request.headers.set("Content-Type", "application/json");
  }

  async function run() {
    let state = initialState;
    try {
      for await (const event of events(url, request)) {
        if (stop.aborted) break;
        state = fold(state, event);
        onUpdate?.(state, event);
        if (state.status !== "streaming") return state;
      }
    } finally {
      controller.abort(); // also when onUpdate throws, so that the model stops
    }
    state = { ...state, status: "stopped" };
    onUpdate?.(state, { type: "stopped" });
    return state;
  }

  return { done: run(), abort: () => controller.abort() };
}

// Ends with an error event unless the caller has stopped reading at the last real one.
async function* events(url, request) {
  let failure = { kind: "network", message: "The connection to the server was lost." };
  try {
    const response = await fetch(url, request);
    if (response.ok) yield* decode(response.body);
    else failure = { kind: "http", message: `The server answered with status ${response.status}.` };
  } catch {
    // Reported below.
  }
  yield { type: "error", ...failure };
}

async function* decode(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const lines = chunk.value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop();
    for (const line of lines) if (line.startsWith("data:")) yield JSON.parse(line.slice(5));
  }
}

function applyChange(document, { op, path, value }) {
  const steps = path.split("/").map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
  const change = (old, depth) => {
    if (depth === steps.length) return op === "append" ? old + value : value;
    const step = steps[depth];
    const child = change(Object.hasOwn(old, step) ? old[step] : undefined, depth + 1);
    // A computed key makes an own property, even of "__proto__".
    if (!Array.isArray(old)) return { ...old, [step]: child };
    const copy = old.slice();
    copy[Number(step)] = child;
    return copy;
  };
  return change(document, 1);
}
