import type { Alert, SealedAlert } from "../gen/rowbridge/config/v1/alerts.js";
import { Connection } from "../gen/rowbridge/config/v1/resources.js";
import type { SecretKey } from "../secret-key.js";

export function sealAlert(key: SecretKey, alert: Alert): SealedAlert {
  const { url, secret } = alert;
  return {
    alert: { ...alert, url: "", secret: "", hasUrl: url !== "", hasSecret: secret !== "" },
    seal: key.seal(placeOf(alert), JSON.stringify({ url, secret })),
  };
}

/** The alert with its URL and secret, or nothing if it was sealed under another key. */
export function openAlert(key: SecretKey, { alert, seal }: SealedAlert): Alert | undefined {
  const text = alert && key.open({ connection: placeOf(alert), sealedPassword: seal });
  return text ? { ...alert, ...(JSON.parse(text) as Pick<Alert, "url" | "secret">) } : undefined;
}

/** A seal is bound to the kind too, since another channel would use its secrets in another way. */
function placeOf({ name, kind }: Alert): Connection {
  return Connection.create({ name, url: kind });
}
