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
}

export interface Change {
  op: "add" | "append";
  /** A JSON Pointer. */
  path: string;
  value: unknown;
}

export type StreamEvent<Output = unknown> =
  | { type: "started"; attempt: number }
  | { type: "patch"; patch: Change[] }
  | { type: "item"; index: number; value: ItemOf<Output> }
  | { type: "reset"; reason: ResetReason }
  | { type: "complete"; output: Output }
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

/** Post `body`, as JSON unless it is FormData. `done` rejects only if `onUpdate` throws. */
export function stream<Output = unknown>(
  url: string | URL,
  body: unknown,
  options?: Options<Output>,
): { done: Promise<State<Output>>; abort(): void };
