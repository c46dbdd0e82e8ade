// Calls the public API, and asks for a key when the server wants one.

import { h } from "./dom.js";
import { field, quiet, row } from "./widgets.js";

let asking;

export const hasKey = () => sessionStorage.getItem("key") !== null;

/** Resolves to whether a key was given. Calls that are refused together share one dialog. */
function askForKey(reason) {
  asking ??= new Promise((resolve) => {
    const key = field("API key", { type: "password", required: true, pattern: " *[!-~]+ *" });
    const onclose = () => {
      if (dialog.returnValue) sessionStorage.setItem("key", key.control.value.trim());
      resolve(Boolean(dialog.returnValue));
      asking = undefined;
      dialog.remove();
    };
    const dialog = h(
      "dialog",
      { onclose, "aria-label": "A key is needed" },
      h(
        "form",
        { class: "card", method: "dialog" },
        h("h2", {}, "A key is needed"),
        h("p", {}, reason),
        key,
        quiet("It is kept until this tab is closed."),
        row(
          h("button", { type: "submit", value: "given" }, "Continue"),
          h("button", { type: "button", onclick: () => dialog.close() }, "Cancel"),
        ),
      ),
    );
    document.body.append(dialog);
    dialog.showModal();
  });
  return asking;
}

async function call(method, path, body, { mayAsk = true, headers = {} } = {}) {
  for (;;) {
    const key = sessionStorage.getItem("key");
    if (key) headers = { ...headers, authorization: `Bearer ${key}` };
    const reply = await fetch(`.${path}`, { method, body, headers }).catch(() => {
      throw new Error("The server cannot be reached.");
    });
    if (reply.ok) return reply;
    const problem = await reply
      .json()
      .catch(() => ({ detail: `The server answered ${reply.status}.` }));
    const wantsKey = mayAsk && ["unauthorized", "missing_scope"].includes(problem.code);
    const retry =
      wantsKey && (key !== sessionStorage.getItem("key") || (await askForKey(problem.detail)));
    if (!retry) throw new Error(problem.detail);
  }
}

/** Empty values are left out. */
export function withQuery(path, query) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  return given.size ? `${path}?${given}` : path;
}

/** @type {<Path extends ApiPath>(path: Path, query?: object) => Promise<ApiReply<Path>>} */
export const get = async (path, query = {}) => (await call("GET", withQuery(path, query))).json();

/** @type {<Path extends ApiPath>(path: Path) => Promise<ApiReply<Path, "delete">>} */
export const erase = async (path) => (await call("DELETE", path)).json();

/** @type {<Path extends ApiPath>(path: Path, body: ApiBody<Path, "patch">) => Promise<ApiReply<Path, "patch">>} */
export const patch = async (path, body) => (await call("PATCH", path, JSON.stringify(body))).json();

/** @type {<Path extends ApiPath>(path: Path, body?: ApiBody<Path, "post">, headers?: {}) => Promise<ApiReply<Path, "post">>} */
export const post = async (path, body, headers) =>
  (await call("POST", path, JSON.stringify(body), { headers })).json();

/** @type {<Path extends ApiPath>(path: Path, query: object, file: Blob) => Promise<ApiReply<Path, "post">>} */
export const upload = async (path, query, file) =>
  (await call("POST", withQuery(path, query), file)).json();

/**
 * For what the page can do without: it asks for no key, and resolves to nothing on failure.
 * @type {<Path extends ApiPath>(path: Path, query?: object) => Promise<ApiReply<Path> | undefined>}
 */
export const peek = (path, query = {}) =>
  call("GET", withQuery(path, query), undefined, { mayAsk: false }).then(
    (reply) => reply.json(),
    () => undefined,
  );

/** As JSON.parse, but a long account number is sent on with all its digits. */
export const parse = (json) =>
  JSON.parse(json, (_, value, context) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) && context
      ? JSON.rawJSON(context.source)
      : value,
  );

/** @type {<Path extends ApiPath>(path: Path, text: string) => Promise<ApiReply<Path, "post">>} */
export const postText = async (path, text) => parse(await (await call("POST", path, text)).text());

export async function download(path, query) {
  const href = URL.createObjectURL(await (await call("GET", withQuery(path, query))).blob());
  h("a", { href, download: `${path.split("/").pop()}.${query.format}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Puts the view's state in its address, for a reload or a return to find, and redraws nothing. */
export function remember(path, query) {
  if (location.hash.split("?")[0] === `#${path}`)
    history.replaceState(null, "", `#${withQuery(path, query)}`);
}

export function go(path, query = {}) {
  const hash = `#${withQuery(path, query)}`;
  if (location.hash === hash) dispatchEvent(new HashChangeEvent("hashchange"));
  else location.hash = hash;
}
