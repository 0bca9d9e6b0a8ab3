export interface RegistryNode {
  readonly text: string;
  /** Rises with each write. */
  readonly version: number;
  /** It is ephemeral, and this session's. */
  readonly isOwn: boolean;
}

export type RegistryEdit = { readonly path: string } & (
  { readonly kind: "create" | "write"; readonly text: string } | { readonly kind: "remove" }
);

/**
 * One connection to the tree of small nodes in which a cluster's services find each other and
 * elect their leaders. Each call sees every call that was answered before it, on any link. An
 * ephemeral node goes when its session has been silent for `sessionMs`. No watch outlives the link.
 */
export interface RegistryLink<Key = unknown> {
  /** Aborts, with an `unavailable` error, when the link is lost: always before its session can expire. */
  readonly signal: AbortSignal;
  readonly sessionMs: number;
  /** What resumes the session on the next link. Without one, each link starts a session. */
  readonly sessionKey?: Key;
  /** The session that this link was to resume has ended. */
  readonly expired?: boolean;
  open(): Promise<void>;
  /** Aborts `signal`, and leaves the session to be resumed, or to expire. */
  drop(reason: string): void;
  /** Ends the session, so that its ephemeral nodes go at once. */
  endSession(): Promise<void>;
  /** Creates the node if it is missing, and gives false if it was there. An `open` one is shared with others. */
  create(path: string, options?: { text?: string; ephemeral?: true; open?: true }): Promise<boolean>;
  /** Creates an ephemeral node whose name is the prefix and a number above any before it in that folder. */
  enqueue(prefix: string, text: string): Promise<void>;
  /** Closes a node that is already there to all but this installation. */
  protect?(path: string): Promise<void>;
  /** `onChange` is called once, when the node is next created, changed or removed. */
  read(path: string, onChange?: () => void): Promise<RegistryNode | undefined>;
  /** Their names, in no order. `onChange` is called once, when they next change. */
  children(path: string, onChange?: () => void): Promise<string[]>;
  /** Gives the node's new version. */
  write(path: string, text: string): Promise<number>;
  /** A missing node is no error. */
  remove(path: string): Promise<void>;
  /** Makes all of the edits or none. Gives false, and makes none, unless the guard has that version. */
  editIf(guard: { path: string; version: number }, edits: readonly RegistryEdit[]): Promise<boolean>;
}

/** Makes a link, and does not open it. `resume` is the last link's `sessionKey`. */
export type Registry<Key = unknown> = (settings: {
  readonly url: string;
  readonly sessionMs: number;
  readonly resume: Key | undefined;
}) => RegistryLink<Key>;

/** By the scheme of `--registry`. */
export const PLUGIN_REGISTRIES = new Map<string, Registry>();
