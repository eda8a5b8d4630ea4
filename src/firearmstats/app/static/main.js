// Send what the user does to the server, one thing at a time, and follow its jobs until they end.

import { apply, remember } from "./drafts.js";
import { chosen, dropped } from "./dropping.js";
import { byId, goTo, show, showOutdated, showProgress, showRefusal } from "./page.js";

const POLL_MILLISECONDS = 100;
const UPLOADS_AT_ONCE = 4;
const STOPPED = "The app is not answering. If it was stopped, start it again and open the address that it prints.";

/** @type {import("./page.js").State} */
let state = {
  version: -1,
  revision: 0,
  inputs: 0,
  limits: { bytes: 0, files: 0, words: "" },
  progress: null,
  parts: {},
};
let queue = Promise.resolve();
let waiting = 0;
let timer = 0;
let uploading = new AbortController();

/** Make a request. Only XMLHttpRequest reports an upload's progress, so `watch` is given it.
 * @param {string} method @param {string} address @param {File | string} [body]
 * @param {(call: XMLHttpRequest) => void} [watch] @returns {Promise<string>} */
function send(method, address, body, watch) {
  return new Promise((resolve, reject) => {
    const call = new XMLHttpRequest();
    call.open(method, address);
    watch?.(call);
    call.onabort = () => reject(new Error("The upload was cancelled."));
    call.onerror = () =>
      reject(new Error(body instanceof File ? `${body.name} could not be copied. ${STOPPED}` : STOPPED));
    call.onload = () => (call.status < 400 ? resolve(call.responseText) : reject(new Error(call.responseText)));
    call.send(body);
  });
}

/** Make a request, and show the state that comes back. If only the progress has changed, that is all that comes.
 * @param {string} method @param {string} address @param {string} [body] */
async function request(method, address, body) {
  const news = JSON.parse(await send(method, address, body));
  state = { ...state, ...news };
  if (news.parts) show(state);
  for (const field of document.querySelectorAll("[type=file]")) field.addEventListener("change", uploadChosen);
  showProgress(state.progress);
}

const refresh = () => request("GET", `state?seen=${state.version}`);

/** Do something after all that was asked for before it. @param {() => Promise<void>} work */
function inTurn(work) {
  queue = queue
    .then(work)
    .catch(async (error) => {
      showRefusal(error.message);
      state.progress = null;
      state.version = -1;
      await refresh().catch(() => showProgress(null));
    })
    .then(() => {
      clearTimeout(timer);
      if (state.progress) timer = setTimeout(() => inTurn(refresh), POLL_MILLISECONDS);
    });
}

/** Do what the user asked for. The page is marked as busy until the server has replied.
 * @param {() => Promise<void>} work */
function forUser(work) {
  showRefusal("");
  waiting += 1;
  document.body.ariaBusy = "true";
  inTurn(work);
  queue = queue.then(() => {
    waiting -= 1;
    document.body.ariaBusy = String(waiting > 0);
  });
}

/** @param {string} action @param {unknown[]} [fields] */
const order = (action, value = "", fields = []) =>
  request("POST", `do/${action}`, JSON.stringify({ revision: state.revision, value, fields }));

/** @param {HTMLElement} source @param {string} value @param {HTMLFormElement | null} form */
function act(source, value, form) {
  // A label that is given before the next post is shown would go to the same post again.
  if (waiting && form?.id === "labels") return;
  const fields = form ? [...new FormData(form)] : [];
  forUser(() => order(String(source.dataset.action), value, fields).then(() => goTo(source.dataset.then)));
}

/** Copy the files of one drop, a few at a time. @param {import("./dropping.js").Upload[]} files @param {string} drop */
async function copyAll(files, drop) {
  uploading = new AbortController();
  const { signal } = uploading;
  const step = files.length > 1 ? `Copying ${files.length} files` : `Copying ${files[0].path}`;
  const total = files.reduce((sum, { file }) => sum + file.size, 1);
  const unsent = files.values();
  let sent = 0;
  /** @param {XMLHttpRequest} call */
  function watch(call) {
    let before = 0;
    const stop = () => call.abort();
    signal.addEventListener("abort", stop);
    call.onloadend = () => signal.removeEventListener("abort", stop);
    call.upload.onprogress = ({ loaded }) => {
      sent += loaded - before;
      before = loaded;
      showProgress({ step, share: sent / total });
    };
  }
  async function lane() {
    for (const { path, file } of unsent) {
      await send("PUT", `upload?${new URLSearchParams({ drop, name: path })}`, file, watch);
    }
  }
  await Promise.all(Array.from({ length: UPLOADS_AT_ONCE }, lane)).finally(() => uploading.abort());
}

/** Give the server all of these files, or none.
 * @param {import("./dropping.js").Upload[] | Promise<import("./dropping.js").Upload[]>} found @param {string} setting */
function upload(found, setting) {
  forUser(async () => {
    const files = await found;
    const large = files.find(({ file }) => file.size > state.limits.bytes);
    if (large) throw new Error(`${large.path} is too large. ${state.limits.words}`);
    if (files.length > state.limits.files) throw new Error(`These are too many files. ${state.limits.words}`);
    if (!files.length) throw new Error("That folder is empty.");
    const drop = crypto.randomUUID();
    try {
      await copyAll(files, drop);
      await order("keep", drop, [["setting", setting]]);
    } finally {
      await order("discard", drop);
    }
    if (!setting) goTo(byId("reading").hidden ? "question" : "reading");
  });
}

/** Each field listens for itself, since its part may be replaced while its dialog is open. @param {Event} event */
function uploadChosen({ target }) {
  if (!(target instanceof HTMLInputElement && target.files?.length)) return;
  upload(chosen(target.files), String(target.dataset.setting));
  target.value = "";
}

/** @param {HTMLButtonElement} button */
async function copy(button) {
  const text = byId(String(button.dataset.copy));
  getSelection()?.selectAllChildren(text);
  const said = await navigator.clipboard.writeText(text.textContent ?? "").then(
    () => "Copied.",
    () => "The text is selected. Copy it with your keyboard.",
  );
  button.nextElementSibling?.replaceChildren(said);
}

document.addEventListener("click", ({ target }) => {
  const button = target instanceof Element ? target.closest("button") : null;
  if (button?.id === "cancel") {
    uploading.abort();
    forUser(() => order("cancel"));
  } else if (button?.dataset.action) act(button, button.value, button.form);
  else if (button?.dataset.remedies) apply(JSON.parse(button.dataset.remedies));
  else if (button?.dataset.copy) copy(button);
});

document.addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target instanceof HTMLFormElement) act(event.target, "", event.target);
});

document.addEventListener("input", ({ target }) => {
  const control = /** @type {HTMLInputElement} */ (target);
  if (control.name) remember(control);
  showOutdated(state);
});

byId("labelling").addEventListener("keydown", (event) => {
  const button = document.querySelector(`#labels [aria-keyshortcuts="${CSS.escape(event.key)}"]`);
  if (!(button instanceof HTMLElement) || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  button.click();
});

document.addEventListener("dragover", (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
});
document.addEventListener("dragleave", () => document.body.classList.remove("dragging"));
document.addEventListener("drop", (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  const setting = event.target instanceof HTMLElement ? event.target.dataset.setting : "";
  if (event.dataTransfer?.files.length) upload(dropped(event.dataTransfer), setting ?? "");
});

inTurn(refresh);
