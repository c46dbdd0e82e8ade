// What is best known of a target's sources: a person's word, then the LLM's, then the model's estimate.

/**
 * The sources that take the place of the estimate, if it has been corrected or refuted.
 * @param {Target} target
 */
export const overruling = ({ marked, verification }) =>
  marked ?? (verification?.verdict === "refuted" ? verification.sources : undefined);

/** @param {Target} target */
export const sourcesOf = (target) => overruling(target) ?? target.selected;

/** @param {Target} target */
const contradicting = ({ support }) =>
  support?.verdict === "contradicted" ? support.evidence.slice(0, 1) : [];

/**
 * The sentence to show first, if there is one.
 * @param {Target} target
 */
export const leadOf = (target) =>
  (
    overruling(target) ??
    [target.suspect?.index ?? [], contradicting(target), target.selected].flat()
  ).at(0);

/**
 * A word for each sentence that matters to these targets.
 * @param {Target[]} targets
 */
export function marksOf(targets) {
  const marks = new Map();
  const mark = (sentences, word) => sentences.forEach((at) => marks.set(at, word));
  for (const it of targets) {
    const known = overruling(it);
    if (!known && it.origin?.via.length) mark([it.origin.sentence], "origin");
    mark(
      known ?? it.selected,
      it.marked ? "marked as the source" : known ? "source, by the LLM" : "source",
    );
    if (!known && it.suspect) mark([it.suspect.index], "may have asked for it");
    mark(contradicting(it), "says otherwise");
  }
  return marks;
}

/** A prompt may have too many scores to spread as arguments. */
export const highest = (scores) => scores.reduce((most, score) => Math.max(most, score), 0);

/**
 * As the API scores a set: each prompt sentence by the target that needs it most. An estimate that was overruled counts for nothing.
 * @param {Target[]} targets
 */
export function scoresOf(targets) {
  const all = targets.filter((it) => !overruling(it)).map((it) => it.scores ?? []);
  if (all.length < 2) return all[0] ?? [];
  const scales = all.map((own) => Math.sqrt(highest(own)) || 1);
  const scores = all[0].map((_, at) => highest(all.map((own, index) => own[at] / scales[index])));
  const total = scores.reduce((sum, score) => sum + score, 0) || 1;
  return scores.map((score) => score / total);
}
