// Show the state that the server sends. A part is replaced only if it changed, and keeps its focus and its drafts.

import { fieldFor, restore } from "./drafts.js";

/** @typedef {{ step: string, share: number | null } | null} Progress */
/** @typedef {{ bytes: number, files: number, words: string }} Limits */
/** @typedef {{ version: number, revision: number, inputs: number, limits: Limits, progress: Progress, parts: Record<string, string> }} State */

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {Record<string, string>} */
const shown = {};

/** @param {HTMLElement} part @param {string} html */
function replace(part, html) {
  const focused = part.contains(document.activeElement) ? document.activeElement : null;
  const open = [...part.querySelectorAll("details[open]")].map((details) => details.id);
  // The server's templates escape all of the user's text.
  part.innerHTML = html;
  part.hidden = !html;
  for (const id of open) document.getElementById(id)?.setAttribute("open", "");
  restore(part);
  if (!focused) return;
  const summary = focused.matches("summary") ? part.querySelector(`#${focused.parentElement?.id} > summary`) : null;
  const post = focused.id === "labelling-heading" ? document.getElementById("post") : null;
  const next = post ?? summary ?? document.getElementById(focused.id) ?? part.querySelector("#post, h2");
  if (next instanceof HTMLElement) next.focus({ preventScroll: !post });
}

/** @param {Progress} progress */
export function showProgress(progress) {
  byId("progress").hidden = !progress;
  if (progress && byId("step").textContent !== progress.step) byId("step").textContent = progress.step;
  const bar = byId("progress").querySelector("progress");
  if (typeof progress?.share === "number") bar?.setAttribute("value", String(progress.share));
  else bar?.removeAttribute("value");
}

/** @param {string} message */
export function showRefusal(message) {
  byId("refusal").textContent = message;
  byId("refusal").hidden = !message;
}

/** Say so if the form, its files or the labels are no longer those of the answer that is shown. @param {State} state */
export function showOutdated(state) {
  const note = document.getElementById("outdated");
  const form = document.getElementById("asking");
  if (!note || !(form instanceof HTMLFormElement)) return;
  /** @type {Record<string, string[]>} */
  const asked = JSON.parse(String(note.dataset.form));
  const now = new FormData(form);
  const same = [...Object.keys(asked), ...now.keys()].every(
    (name) => JSON.stringify(asked[name]) === JSON.stringify(now.getAll(name)),
  );
  note.hidden = same && note.dataset.inputs === String(state.inputs);
}

/** @param {State} state */
export function show(state) {
  const hadReport = document.getElementById("report");
  for (const [id, html] of Object.entries(state.parts)) {
    if (shown[id] !== html) replace(byId(id), html);
    shown[id] = html;
  }
  for (const button of document.querySelectorAll("button")) {
    if (button.dataset.remedies) button.disabled = !JSON.parse(button.dataset.remedies).every(fieldFor);
  }
  showOutdated(state);
  if (!hadReport && document.activeElement?.id === "answer-heading") document.activeElement.scrollIntoView();
}

/** Take the keyboard and the view to a part of the page. @param {string | undefined} part */
export function goTo(part) {
  document.getElementById(`${part}-heading`)?.focus();
}
