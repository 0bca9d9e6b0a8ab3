import { hasCode, messageOf, RowbridgeError, type Finding } from "../../lib/errors.js";
import type { Definition } from "./catalog.js";
import { Store } from "./store.js";
import { isCounter, misfit, obstacle, survey, type Layout } from "./survey.js";
import type { Witness } from "./witness.js";

/** Tests a sequence against its stores. Writes nothing. A store that can't be reached is only a warning, unless it keeps the others from serving. */
export async function checkSequence(definition: Definition, outside?: Witness): Promise<Finding[]> {
  const stores: Store[] = [];
  try {
    for (const { id, endpoint } of definition.stores()) stores.push(new Store(id, endpoint));
    return await checkLayout({ ...definition, stores }, outside);
  } catch (error) {
    return [{ field: `stores[${stores.length}]`, message: messageOf(error) }];
  } finally {
    await Promise.all(stores.map((store) => store.disconnect()));
  }
}

async function checkLayout(layout: Layout, outside: Witness | undefined): Promise<Finding[]> {
  const { stores } = layout;
  const [found, identities] = await Promise.all([
    survey(layout, outside),
    Promise.all(stores.map((store) => store.identity().catch(() => undefined))),
  ]);
  const findings = found.readings.flatMap((reading, place): Finding | [] => {
    const field = `stores[${place}]`;
    if (reading instanceof Error)
      return { field, message: worded(reading), server: true, warning: hasCode(reading, "unavailable") };
    const twin = identities.indexOf(identities[place]);
    if (identities[place] && twin < place)
      return { field, message: `${stores[place]!.id} is the same database as ${stores[twin]!.id}` };
    const fault = isCounter(reading) && misfit(layout, place, reading);
    return fault ? { field, message: worded(fault) } : [];
  });
  const fault = findings.every(({ warning }) => warning) && obstacle(layout, found);
  return fault
    ? [...findings, { field: "stores", message: worded(fault), server: hasCode(fault, "unavailable") }]
    : findings;
}

function worded(error: Error): string {
  return error instanceof RowbridgeError && error.remedy
    ? `${error.message}. ${error.remedy}`
    : error.message;
}
