// Posts a request to an endpoint that answers with dripstone.web's events, and folds them.
// States are never changed in place, and share whatever an event left alone.

export const initialState = Object.freeze({
  status: "streaming",
  attempt: 0,
  value: undefined,
  items: Object.freeze([]),
  reset: null,
  evidence: Object.freeze({}),
  itemEvidence: Object.freeze([]),
  calls: Object.freeze([]),
  corrections: Object.freeze([]),
  output: undefined,
  error: null,
});

export function fold(state, event) {
  switch (event.type) {
    case "started":
      return { ...state, attempt: event.attempt, calls: withResults(state.calls, event.results) };
    case "patch":
      return { ...state, value: event.patch.reduce(applyChange, state.value) };
    case "item": {
      const itemEvidence = [...state.itemEvidence, event.evidence ?? {}];
      return { ...state, items: [...state.items, event.value], itemEvidence };
    }
    case "reset": {
      const started = (event.calls ?? []).map((call) => ({ ...call, status: "running" }));
      const calls = [...state.calls, ...started];
      const corrections = [...new Set([...state.corrections, ...(event.paths ?? [])])];
      const withdrawn = { value: undefined, items: [], itemEvidence: [] };
      return { ...state, ...withdrawn, reset: event.reason, calls, corrections };
    }
    case "complete":
      return { ...state, status: "complete", output: event.output, evidence: event.evidence ?? {} };
    case "error": {
      const { type, ...error } = event;
      return { ...state, status: "error", error, calls: state.calls.map(interrupted) };
    }
    case "stopped":
      return { ...state, status: "stopped", calls: state.calls.map(interrupted) };
    default:
      return state;
  }
}

// The results are those of the latest calls, in the same order.
function withResults(calls, results) {
  if (!results) return calls;
  const ended = results.map(({ failed, ...result }, at) => ({
    ...calls.at(at - results.length),
    ...result,
    status: failed ? "failed" : "done",
  }));
  return [...calls.slice(0, -results.length), ...ended];
}

function interrupted(call) {
  return call.status === "running" ? { ...call, status: "interrupted" } : call;
}

// Strings are matched too, so that digits inside them are passed over.
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

// JSON.parse would round an integer beyond 2^53, so such a one is put in quotes first.
export function parse(json) {
  const isLarge = (token) => /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
  const quoted = (token) => (isLarge(token) ? `"${token}"` : token);
  return JSON.parse(/\d{16}/.test(json) ? json.replace(STRING_OR_NUMBER, quoted) : json);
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
    state = fold(state, { type: "stopped" });
    onUpdate?.(state, { type: "stopped" });
    return state;
  }

  return { done: run(), abort: () => controller.abort() };
}

// Ends with an error event unless the caller has stopped reading at the last real one.
async function* events(url, request) {
  let failure = { kind: "network", message: "The connection to the server was lost.", retryable: true };
  try {
    const response = await fetch(url, request);
    const { ok, status } = response;
    const retryable = [408, 429, 502, 503, 504].includes(status);
    if (ok) yield* decode(response.body);
    else failure = { kind: "http", message: `The server answered with status ${status}.`, status, retryable };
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
    for (const line of lines) if (line.startsWith("data:")) yield parse(line.slice(5));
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
