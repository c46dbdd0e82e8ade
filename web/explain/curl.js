// The request as a command.

import { hasKey } from "../parts/api.js";
import { h } from "../parts/dom.js";
import { notice } from "../parts/states.js";
import { scrolls } from "../parts/widgets.js";

/** The body goes to standard input, since a shell limits an argument's length. */
export async function copyAsCurl(path, body) {
  const url = new URL(`.${path}`, location.href).href.replaceAll("'", "%27");
  const key = hasKey() ? ` -H "Authorization: Bearer $ESCI_API_KEY"` : "";
  const command = `curl '${url}'${key} --data-binary @- <<'JSON'\n${JSON.stringify(body, null, 1)}\nJSON\n`;
  // Browsers offer the clipboard only over HTTPS and on localhost.
  const done = await navigator.clipboard?.writeText(command).then(
    () => true,
    () => false,
  );
  return [
    notice(done ? "Copied." : "Copy this command."),
    scrolls("Command", h("pre", { class: "short" }, command)),
  ];
}
