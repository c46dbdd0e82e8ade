import { erase, get, upload, withQuery } from "../parts/api.js";
import { action, form, notice, remote } from "../parts/states.js";
import {
  card,
  check,
  field,
  heading,
  link,
  number,
  quiet,
  row,
  stack,
  table,
  text,
} from "../parts/widgets.js";
import { relabelled } from "../parts/words.js";
import { newest, recentJobs } from "./recent.js";
import { state } from "./shortfall.js";
import { audit } from "./start.js";

/** @param {Api<"Imported">} reply */
function imported({ added, duplicates, rejected, rejected_count: count, notes }) {
  const remarks = [...rejected.slice(0, 50), ...notes];
  return [
    notice(`${number(added)} added, ${number(duplicates)} duplicates, ${number(count)} rejected.`),
    remarks.length > 0 &&
      card(
        "Lines to look at",
        table(remarks, { Line: (it) => it.line, Cause: (it) => text(relabelled(it.detail)) }),
      ),
  ];
}

export function datasets() {
  const outcome = stack();
  const remove = async (name) => {
    if (
      !confirm(
        `Delete ${name}, with its pairs and the LLM's stored replies? Its audit records stay.`,
      )
    )
      return;
    await erase(`/datasets/${name}`);
    await list.reload();
    return notice(`${name} is deleted.`);
  };
  const list = remote(
    () => Promise.all([get("/datasets"), recentJobs()]),
    ([{ items }, jobs]) =>
      table(
        items,
        {
          Name: (it) => link(withQuery("/insights", { dataset: it.name }), it.name),
          Pairs: (it) => number(it.pairs),
          "Unanswered prompts": (it) => number(it.prompts),
          "Replies from the LLM": (it) => number(it.groundings),
          "Last audit": (it) => {
            const job = newest(jobs, "explain", it.name);
            return job ? link(`/jobs/${job.id}`, state(job)) : "–";
          },
          Actions: (it) => [
            action("Audit", outcome, () => audit(it.name)),
            " ",
            action("Delete", outcome, () => remove(it.name)),
          ],
        },
        "No datasets yet. Import a log above.",
      ),
  );
  const fields = [
    row(
      field("Dataset", { name: "name", required: true, placeholder: "support" }),
      field("Log file", { name: "file", type: "file", required: true }),
    ),
    quiet(
      "esci reads JSON, CSV, xlsx and Parquet files, providers' logs, agents' sessions and tracers' exports, gzipped or not. It tells the format from the content.",
    ),
  ];
  const send = async ({ name, file, allow_prompts: prompts }) => {
    const sending = upload(
      `/datasets/${encodeURIComponent(name)}/pairs`,
      { allow_prompts: Boolean(prompts) },
      file,
    );
    return imported(await sending.finally(() => list.reload()));
  };
  return [
    heading("Datasets", "Import a log, then audit it to fill the findings, records and insights."),
    form(fields, "Import", outcome, send, check("Accept prompts with no answer", "allow_prompts")),
    outcome,
    card("Stored", list),
  ];
}
