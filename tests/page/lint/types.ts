// The types that the page's comments name. scripts/lint-web generates the API's own.

import type { components, paths } from "../../../target/web/openapi.js";

/** "/jobs/{id}" as `/jobs/${string}`. */
type Pattern<Path> = Path extends `${infer Start}{${string}}${infer Rest}`
  ? `${Start}${string}${Pattern<Rest>}`
  : Path;

/** Each must fit the other, or "/jobs/{id}" would match "/jobs/{id}/cancel" too. */
type Operation<Path, Method extends "get" | "post" | "patch" | "delete"> = {
  [Known in keyof paths]: [Path, Pattern<Known>] extends [Pattern<Known>, Path]
    ? paths[Known][Method]
    : never;
}[keyof paths];

type Json<Message> = Message extends { content: { "application/json": infer Value } }
  ? Value
  : never;

declare global {
  /** A schema of the OpenAPI file. */
  type Api<Name extends keyof components["schemas"]> = components["schemas"][Name];
  type ApiPath = Pattern<keyof paths>;
  type ApiReply<Path, Method extends "get" | "post" | "patch" | "delete" = "get"> =
    Operation<Path, Method> extends { responses: infer All }
      ? Json<All[keyof All & (200 | 201 | 202)]>
      : never;
  type ApiBody<Path, Method extends "post" | "patch"> =
    Operation<Path, Method> extends { requestBody?: infer Sent } ? Json<Sent> : never;

  /** A sentence or a tool call of an answer. */
  type Target = Partial<Api<"Attribution"> & Api<"Action">> &
    Pick<Api<"Action">, "selected" | "confidence"> & {
      isCall: boolean;
      /** Within the explanation's `actions`, or else its `attributions`. */
      position: number;
      /** Its response sentences. A call has none. */
      target: number[];
      /** The tool call that it is, or is an argument of. */
      call?: number | null;
      words: string;
      /** The true sources, if a person has marked them. */
      marked?: number[];
      /** For a hijacked call, the untrusted sentence that most likely asked for it. */
      suspect?: Api<"SentenceSpan">;
    };

  interface JSON {
    rawJSON(text: string): unknown;
  }
}
