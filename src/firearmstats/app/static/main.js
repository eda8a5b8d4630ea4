// Send what the user does to the server, one thing at a time, and follow its jobs until they end.

import { apply, remember } from "./drafts.js";
import { byId, goTo, show, showProgress, showRefusal } from "./page.js";

const POLL_MILLISECONDS = 100;
const STOPPED = "The app is not answering. If it was stopped, start it again and open the address that it prints.";

/** @type {import("./page.js").State} */
let state = { version: -1, revision: 0, limit: 0, progress: null, parts: {} };
let queue = Promise.resolve();
let waiting = 0;
let timer = 0;
let sending = new XMLHttpRequest();

/** Make a request and show the state that comes back. Only XMLHttpRequest reports an upload's progress.
 * @param {string} method @param {string} address @param {File | string} [body] @returns {Promise<void>} */
function request(method, address, body) {
  return new Promise((resolve, reject) => {
    const call = new XMLHttpRequest();
    call.open(method, address);
    if (body instanceof File) {
      sending = call;
      call.upload.onprogress = ({ loaded, total }) =>
        showProgress({ step: `Copying ${body.name}`, share: loaded / total });
    }
    call.onabort = () => reject(new Error("The upload was cancelled."));
    call.onerror = () =>
      reject(new Error(body instanceof File ? `${body.name} could not be copied. ${STOPPED}` : STOPPED));
    call.onload = () => {
      if (call.status >= 400) return reject(new Error(call.responseText));
      if (call.status === 200) state = JSON.parse(call.responseText);
      show(state);
      resolve();
    };
    call.send(body);
  });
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

/** @param {string} action @param {HTMLFormElement | null} [form] */
function order(action, value = "", form = null) {
  const body = JSON.stringify({ revision: state.revision, value, fields: form ? [...new FormData(form)] : [] });
  return () => request("POST", `do/${action}`, body);
}

/** @param {HTMLElement} source @param {string} value @param {HTMLFormElement | null} form */
function act(source, value, form) {
  // A label that is given before the next post is shown would go to the same post again.
  if (waiting && form?.id === "labels") return;
  const send = order(String(source.dataset.action), value, form);
  forUser(() => send().then(() => goTo(source.dataset.then)));
}

/** @param {File[]} files @param {string} setting */
function upload(files, setting) {
  forUser(async () => {
    const large = files.find((file) => file.size > state.limit);
    if (large) throw new Error(`${large.name} is too large. A file may hold ${state.limit / 2 ** 30} GiB.`);
    for (const file of files) {
      const query = new URLSearchParams({ name: file.name, setting, revision: String(state.revision) });
      await request("PUT", `upload?${query}`, file);
    }
    await order("read")();
    if (!setting) goTo(byId("reading").hidden ? "question" : "reading");
  });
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
    sending.abort();
    forUser(order("cancel"));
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
});

document.addEventListener("change", ({ target }) => {
  if (!(target instanceof HTMLInputElement && target.files?.length)) return;
  upload([...target.files], String(target.dataset.setting));
  target.value = "";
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
  if (event.dataTransfer?.files.length) upload([...event.dataTransfer.files], setting ?? "");
});

inTurn(refresh);
