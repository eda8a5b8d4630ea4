// What was entered in a form and not yet sent. It is kept for this tab alone, and survives a reload.

/** A menu or a text area is used through the members that it shares with an input. @typedef {HTMLInputElement} Control */

/** @param {Control} control */
const isTick = (control) => control.type === "checkbox";

/** @param {ParentNode} root */
const controls = (root) => /** @type {Control[]} */ ([...root.querySelectorAll("[name]:not([type=hidden])")]);

/** @param {Control} control */
function keyOf(control) {
  const own = control.type === "radio" ? "" : control.id || (isTick(control) ? control.value : "");
  return JSON.stringify([
    location.pathname,
    control.closest("[data-draft]")?.getAttribute("data-draft"),
    control.name,
    own,
  ]);
}

/** @param {Control} control */
function isChanged(control) {
  if (!(control instanceof HTMLSelectElement)) {
    return isTick(control) ? control.checked !== control.defaultChecked : control.value !== control.defaultValue;
  }
  return control.selectedIndex > 0 && !control.selectedOptions[0].defaultSelected;
}

/** @param {Control} control */
function described(control) {
  const label = control.id && control.labels?.[0]?.textContent?.trim();
  if (!label) return control.value;
  return `${label}: ${isTick(control) ? (control.checked ? "yes" : "no") : control.value}`;
}

/** Say what was entered. What is in an inner list follows that list's name.
 * @param {Control[]} entered @param {Element | null} details */
function listed(entered, details) {
  const lists = entered.map((control) => control.closest("details"));
  const words = entered.map((control, at) => {
    const opens = lists[at] !== details && lists[at] !== lists[at - 1];
    const name = lists[at]?.querySelector("summary")?.firstChild?.textContent?.trim();
    return opens ? `${name}: ${described(control)}` : described(control);
  });
  return words.join("; ");
}

/** Show only the chosen question's settings, and say beside each closed list what was entered in it. */
function tidy() {
  const chosen = document.querySelector("[name=question]:checked")?.getAttribute("value");
  for (const group of document.querySelectorAll("fieldset")) {
    if (group.dataset.question) group.hidden = group.disabled = group.dataset.question !== chosen;
  }
  for (const note of document.querySelectorAll(".chosen")) {
    const entered = controls(note.closest("details") ?? note).filter(isChanged);
    note.textContent = entered.length ? `(${listed(entered, note.closest("details"))})` : "";
  }
}

/** @param {Control} control */
export function remember(control) {
  sessionStorage.setItem(keyOf(control), isTick(control) ? String(control.checked) : control.value);
  tidy();
}

/** @param {ParentNode} root */
export function restore(root) {
  for (const control of controls(root)) {
    const kept = sessionStorage.getItem(keyOf(control));
    if (kept === null) continue;
    if (isTick(control)) control.checked = kept === "true";
    else if (control.type === "radio") control.checked = control.value === kept;
    else if (accepts(control, kept)) control.value = kept;
  }
  tidy();
}

/** Whether a field can be given this value. @param {Control} control @param {string} value */
function accepts(control, value) {
  if (control instanceof HTMLSelectElement) return [...control.options].some((option) => option.value === value);
  return !isTick(control) || control.value === value;
}

/** Find the field that a remedy would set. @param {string[]} remedy */
export function fieldFor([, setting, value]) {
  return controls(document).find((one) => one.name === setting && !one.matches(":disabled") && accepts(one, value));
}

/** Set the fields that these remedies name, and send their form. @param {string[][]} remedies */
export function apply(remedies) {
  for (const remedy of remedies) {
    const control = fieldFor(remedy);
    if (!control) continue;
    if (isTick(control)) control.checked = true;
    else control.value = remedy[2];
    remember(control);
    control.closest("form > details")?.setAttribute("open", "");
  }
  fieldFor(remedies[0])?.form?.requestSubmit();
}
