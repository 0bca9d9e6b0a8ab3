import { invalidField } from "../../lib/errors.js";

const DEFAULT_PAGE_SIZE = 100;
const MAX_PAGE_SIZE = 1000;
const MAX_PAGE_BYTES = 2 * 1024 * 1024;

export interface PageRequest {
  readonly parent: string;
  readonly pageSize: number;
  readonly pageToken: string;
}

/** A token names the last item seen, so changes between pages neither skip nor repeat the others. */
export function readPageRequest({ parent, pageSize, pageToken }: PageRequest): {
  size: number;
  after: string;
} {
  if (pageSize < 0) throw invalidField("page_size", "it can't be negative");
  const token = Buffer.from(pageToken, "base64url").toString();
  if (pageToken !== "" && !token.startsWith(`${parent} `)) {
    throw invalidField("page_token", "it is not from an earlier reply for this parent");
  }
  return {
    size: Math.min(pageSize || DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE),
    after: token.slice(parent.length + 1),
  };
}

/** For items that are known by number. */
export function readNumberedPageRequest(request: PageRequest): { size: number; after: number | undefined } {
  const { size, after } = readPageRequest(request);
  if (!/^\d{0,15}$/.test(after)) throw invalidField("page_token", "it is damaged");
  return { size, after: after === "" ? undefined : Number(after) };
}

/** The first items, as far as they fit a page, and at least one. */
export function withinPageBytes<T extends { size: number }>(items: readonly T[]): T[] {
  let bytes = 0;
  return items.filter(({ size }, index) => (bytes += size) <= MAX_PAGE_BYTES || index === 0);
}

export function pageToken(parent: string, last: string | number | undefined): string {
  return last === undefined ? "" : Buffer.from(`${parent} ${last}`).toString("base64url");
}

/** The entries must be in the order of their names. */
export function pageOf<T>(
  entries: ReadonlyMap<string, T>,
  request: PageRequest,
  matches: (item: T) => boolean,
): { items: T[]; nextPageToken: string } {
  const { size, after } = readPageRequest(request);
  const rest = [...entries].filter(([name, item]) => name > after && matches(item));
  const last = rest.length > size ? rest[size - 1]?.[0] : undefined;
  return {
    items: rest.slice(0, size).map(([, item]) => item),
    nextPageToken: pageToken(request.parent, last),
  };
}
