import { CHOICES } from "./choices.js";
import { CONVERSIONS } from "./conversions.js";
import { DATE_PATTERNS } from "./date-patterns.js";
import { DATES } from "./dates.js";
import type { Definition } from "./definition.js";
import { HASHING } from "./hashing.js";
import { JSON_PATHS } from "./json.js";
import { MASKING } from "./masking.js";
import { ROUNDING } from "./rounding.js";
import { TEXT } from "./text.js";
import { ZONES } from "./zones.js";

const FAMILIES = [
  TEXT,
  CONVERSIONS,
  ROUNDING,
  CHOICES,
  DATES,
  DATE_PATTERNS,
  ZONES,
  JSON_PATHS,
  HASHING,
  MASKING,
];

/** A Map, so that no name reaches an object's prototype. Plugins add to it as they load. */
export const FUNCTIONS = new Map<string, Definition>(FAMILIES.flatMap((family) => Object.entries(family)));
