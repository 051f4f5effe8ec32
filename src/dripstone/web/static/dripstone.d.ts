/** A value that is still arriving: anything may be missing, and any string unfinished. */
export type Unfinished<T> = T extends (infer Item)[]
  ? Unfinished<Item>[]
  : T extends object
    ? { [Key in keyof T]?: Unfinished<T[Key]> }
    : T extends string
      ? string
      : T;

type ItemOf<Output> = Output extends (infer Item)[] ? Item : never;

export type ResetReason = "validation" | "tool" | "connection" | "abandoned";

export interface Failure {
  kind:
    | "invalid" | "truncated" | "refusal" | "limit" | "deadline" | "provider" | "cancelled"
    | "internal" | "http" | "network";
  /** Safe to show to a user. */
  message: string;
  /** Whether the same request may succeed if it is sent again. */
  retryable: boolean;
  /** The HTTP status, if `kind` is "http". */
  status?: number;
}

/** The place of a value: `sourceText.slice(start, end)`. */
export interface Span {
  /** Which of the prompt's sources, counting from 0. */
  source: number;
  start: number;
  end: number;
  page: number;
  /** The words there do not spell the value. The model says that it follows from them. */
  derived: boolean;
  /** Only if the server reveals "quotations". */
  text?: string;
}

/** By dotted path, such as "lines.3.price". */
export type Evidence = Readonly<Record<string, Span | undefined>>;

export interface ToolCall {
  name: string;
  status: "running" | "done" | "failed" | "interrupted";
  /** JSON text as the model wrote it. Only if the server reveals "arguments". */
  arguments?: string;
  /** The text that the model was given. Only if the server reveals "results". */
  result?: string;
}

export interface Change {
  op: "add" | "append";
  /** A JSON Pointer. */
  path: string;
  value: unknown;
}

export type StreamEvent<Output = unknown> =
  | { type: "started"; attempt: number; results?: { name: string; failed: boolean; result?: string }[] }
  | { type: "patch"; patch: Change[] }
  | { type: "item"; index: number; value: ItemOf<Output>; evidence?: Evidence }
  | { type: "reset"; reason: ResetReason; calls?: Pick<ToolCall, "name" | "arguments">[]; paths?: string[] }
  | { type: "complete"; output: Output; evidence?: Evidence }
  | ({ type: "error" } & Failure)
  | { type: "stopped" };

export type State<Output = unknown> = {
  attempt: number;
  /** The preview of a partial stream. It has not been validated. */
  value: Unfinished<Output> | undefined;
  /** The validated items of a list stream, since the last reset. */
  items: readonly ItemOf<Output>[];
  /** Why the last reset happened, if one has. */
  reset: ResetReason | null;
  /** Of `output`. It is empty until that is complete. */
  evidence: Evidence;
  /** Of each of `items`, by paths within the item. */
  itemEvidence: readonly Evidence[];
  /** Every tool call of the run so far. */
  calls: readonly ToolCall[];
  /** The dotted paths of the values that have been sent back to the model so far. */
  corrections: readonly string[];
} & (
  | { status: "streaming" | "stopped"; output: undefined; error: null }
  | { status: "complete"; output: Output; error: null }
  | { status: "error"; output: undefined; error: Failure }
);

export interface Options<Output> extends Omit<RequestInit, "body"> {
  onUpdate?(state: State<Output>, event: StreamEvent<Output>): void;
}

export const initialState: State<never>;

export function fold<Output>(state: State<Output>, event: StreamEvent<Output>): State<Output>;

/** As `JSON.parse`, but an integer that a number cannot hold is a string of its digits. */
export function parse(json: string): unknown;

/** Post `body`, as JSON unless it is FormData. `done` rejects only if `onUpdate` throws. */
export function stream<Output = unknown>(
  url: string | URL,
  body: unknown,
  options?: Options<Output>,
): { done: Promise<State<Output>>; abort(): void };
