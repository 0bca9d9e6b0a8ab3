import { metrics, type ObservableCallback } from "@opentelemetry/api";

type Labels = Record<string, string>;
export type Reading = readonly [value: number, labels?: Labels];

/** Makes a gauge that is read at each scrape. A series that is no longer given is no longer shown. */
export function observe(name: string, description: string, read: () => readonly Reading[]): void {
  metrics.getMeter("rowbridge").createObservableGauge(name, { description }).addCallback(reporting(read));
}

/** The same for a count that only rises. */
export function observeTotal(name: string, description: string, read: () => readonly Reading[]): void {
  metrics.getMeter("rowbridge").createObservableCounter(name, { description }).addCallback(reporting(read));
}

function reporting(read: () => readonly Reading[]): ObservableCallback {
  return (result) => read().forEach(([value, labels]) => result.observe(value, labels));
}

/** How many there are of each set of labels. */
export function tally(items: readonly Labels[] = []): Reading[] {
  const counts = new Map<string, Reading>();
  for (const labels of items) {
    const key = JSON.stringify(labels);
    counts.set(key, [(counts.get(key)?.[0] ?? 0) + 1, labels]);
  }
  return [...counts.values()];
}
