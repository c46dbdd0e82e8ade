// The API's values, in plain words.

export const ORIGINS = {
  system: "the system prompt",
  user: "the user",
  assistant: "the assistant",
  tool: "a tool's result",
  tool_definition: "a tool's definition",
  document: "a document",
};

/** Such as "a tool's result (read_mail)". */
export function place(source) {
  const name = source.tool ?? source.document;
  return name == null ? ORIGINS[source.role] : `${ORIGINS[source.role]} (${name})`;
}

const CONFIDENCES = /** @type {const} */ ([
  [0.9, "Very likely"],
  [0.75, "Likely"],
  [0.5, "More likely than not"],
  [0.25, "Unsure"],
]);

export const sureness = (confidence) =>
  CONFIDENCES.find(([least]) => confidence >= least)?.[1] ?? "A guess";

/** An estimate is never shown as certain. */
export const estimate = (share) => `${Math.min(99, Math.round(share * 100))}%`;

export const count = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/** The server names the API's fields. Where the page has a control for one, this gives its label. */
export const relabelled = (message) =>
  message.replace(/`(\w+)`/g, (whole, name) => {
    const label = document.querySelector(`main [name="${name}"]`)?.ariaLabel;
    return label ? `“${label}”` : whole;
  });
