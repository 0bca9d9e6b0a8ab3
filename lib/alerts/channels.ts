import type { AlertChannel } from "./channel.js";
import { email } from "./email.js";
import { dingtalk, slack, webhook } from "./webhooks.js";

/** By an alert's `kind`. The config service checks alerts with it, and the leading coordinator sends with it. */
export const ALERT_CHANNELS = new Map<string, AlertChannel>(
  Object.entries({ email, webhook, slack, dingtalk }),
);
