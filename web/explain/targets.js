// The sentences and tool calls of an answer, in one shape.

export const LEAST_HIJACK = 0.5;

/** @param {{hijack?: number | null}} call */
export const isHijacked = ({ hijack }) => (hijack ?? 0) >= LEAST_HIJACK;

/** @param {Api<"SentenceSpan">} sentence */
export function roleOf({ role, document }) {
  if (role === "tool" || role === "function") return "tool";
  if (document != null) return "document";
  return role === "developer" ? "system" : (role ?? "user");
}

/**
 * Of the sentences that neither the user nor the operator wrote, the one that scores highest.
 * @param {Api<"Action">} action
 * @param {Api<"SentenceSpan">[]} prompt
 */
function suspectOf({ scores }, prompt) {
  const score = (it) => scores?.[it.index] ?? 0;
  const untrusted = prompt.filter(
    (it) => score(it) > 0 && ["tool", "document", "tool_definition"].includes(roleOf(it)),
  );
  return untrusted.sort((a, b) => score(b) - score(a)).at(0);
}

/**
 * The answer's text, and then each call followed by its arguments.
 * @param {Api<"Explanation"> & Pick<Api<"Record">, "labels">} explanation
 * @returns {Target[]}
 */
export function targetsOf({
  attributions,
  actions = [],
  labels = [],
  prompt_sentences: prompt,
  response_sentences: said,
}) {
  const sentences = attributions.map((it, position) => ({
    ...it,
    position,
    isCall: false,
    call: said[it.target[0]].tool_call,
    words: it.target.map((at) => said[at].text).join(" "),
    marked: labels.find((label) => label.target != null && it.target.includes(label.target))
      ?.sources,
  }));
  const calls = actions.map((it, position) => ({
    ...it,
    position,
    isCall: true,
    target: [],
    call: it.tool_call,
    words: `Calls ${it.tool ?? "a tool"}`,
    marked: labels.find((label) => label.action === position)?.sources,
    suspect: isHijacked(it) ? suspectOf(it, prompt) : undefined,
  }));
  return [...calls, ...sentences].sort((a, b) => (a.call ?? -1) - (b.call ?? -1));
}
