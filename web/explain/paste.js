// Works out what was pasted, and makes a request of it.

import { parse, postText } from "../parts/api.js";
import { count } from "../parts/words.js";

/** Prose may start with a bracket too, as in "[INST]" or "{name}, hello". */
const looksLikeJson = (text) => /^\s*(\{\s*(["'}]|\w+\s*:|$)|\[\s*["{])/.test(text);

/** Where a reply that was captured as server-sent events begins. No line of JSON starts so. */
const STREAM = /^(event: ?\S+\s+)?data: ?\{"/m;
const isStream = (text) => text.trim().search(STREAM) === 0;

/** A bare list is a chat's messages, a prompt's units, or else a log's records. */
function wrapped(json) {
  const streamAt = json.search(STREAM);
  if (streamAt > 0)
    return `{"request": ${json.slice(0, streamAt)}, "response": ${JSON.stringify(json.slice(streamAt))}}`;
  let list;
  try {
    list = JSON.parse(json);
  } catch {
    return json; // The server says where it is broken.
  }
  if (!Array.isArray(list)) return json;
  if (list.every((it) => it?.role)) return `{"messages": ${json}}`;
  return list.every((it) => typeof it === "string" || it?.text) ? `{"prompt": ${json}}` : json;
}

/** Whether a chat, in any provider's format, ends in the user's words or a tool's result. */
function endsUnanswered(pasted) {
  const { response, messages, request } = pasted;
  const list = messages ?? request?.messages ?? request?.contents ?? request?.input;
  const last = response == null && Array.isArray(list) ? list.at(-1) : undefined;
  return ["user", "tool", "function"].includes(last?.role) || last?.type?.endsWith("_output");
}

/** @param {Api<"Recognised">} found */
function described({ request, messages, llm, pairs }, hasAnswer) {
  const kind = request.prompt
    ? "a prompt"
    : `${request.request ? "a provider's request" : "a chat"} of ${count(messages, "message")}`;
  const among =
    pairs > 1 ? ` It is the first of ${pairs} pairs; import a dataset to explain them all.` : "";
  return `${kind}${llm ? ` to ${llm}` : ""}, ${hasAnswer ? "with its answer" : "with no answer"}.${among}`;
}

/** Resolves to `{request, hasAnswer, turns, words, notes}`. `turns` counts the assistant's. */
export async function recognise(text) {
  if (isStream(text)) throw new Error("This is a reply's stream. Paste its request above it.");
  if (!looksLikeJson(text))
    return {
      request: { prompt: text },
      hasAnswer: false,
      turns: 0,
      words: "plain text.",
      notes: [],
    };
  const found = await postText("/explain/recognise", wrapped(text));
  const { request, assistant_messages: turns, notes } = found;
  const hasAnswer = found.has_answer && !endsUnanswered(request);
  if (!hasAnswer && turns > 0) {
    notes.push(
      "Its last message has no answer. Give what the LLM said next, or leave “Answer” empty to explain the assistant's earlier turns.",
    );
  }
  return { request, hasAnswer, turns, words: described(found, hasAnswer), notes };
}

/** The server puts a stream together in a line of a log, but not in a request with options of its own. */
async function assembled(stream, { request, messages, prompt }) {
  const line = JSON.stringify({ request, messages, prompt, response: stream });
  return (await postText("/explain/recognise", line)).request.response;
}

/** Beside a provider's request, JSON is that provider's reply, if it has a reply's fields. */
export async function answer(text, request) {
  if (isStream(text)) return assembled(text, request);
  if (request.prompt || !looksLikeJson(text)) return text;
  try {
    const body = parse(text);
    return ["choices", "candidates", "output", "role"].some((name) => name in body) ? body : text;
  } catch (error) {
    throw new Error(`The answer is not valid JSON: ${/** @type {Error} */ (error).message}`);
  }
}
