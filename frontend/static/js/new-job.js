// Conveniences for the new-job form, which also works without them.

const form = /** @type {HTMLFormElement} */ (document.getElementById("new-job"));
const file = /** @type {HTMLInputElement} */ (document.getElementById("file"));
const ownScript = /** @type {HTMLInputElement} */ (document.getElementById("own"));
const fileError = /** @type {HTMLElement} */ (document.getElementById("file-error"));
const plan = /** @type {HTMLElement} */ (document.getElementById("plan"));
const trialNote = plan.textContent;

function showChoices() {
  const values = new FormData(form);
  for (const section of form.querySelectorAll("section")) {
    section.hidden = section.dataset.workload !== values.get("workload");
  }
  const sizes = new Set(String(values.get("batch_sizes")).match(/\d+/g)).size || 1;
  const runs = values.getAll("devices").length * sizes * (Number(values.get("repeats")) || 1);
  const text = runs > 1 ? `${runs} runs. ${trialNote}` : runs ? "1 run, of the whole script." : "";
  plan.textContent = values.has("trial") ? trialNote : text;
}

function checkFile() {
  const isTooLarge = (file.files?.[0]?.size ?? 0) > Number(file.dataset.maxBytes);
  const message = isTooLarge ? `A file may be up to ${file.dataset.maxText}. This is larger.` : "";
  file.setCustomValidity(message);
  fileError.textContent = message;
  fileError.hidden = !isTooLarge;
}

form.addEventListener("input", ({ target }) => {
  if (target === file) ownScript.checked = true;
  const isWorkload = target instanceof HTMLInputElement && target.name === "workload";
  if (isWorkload && target !== ownScript) file.value = "";
  if (isWorkload || target === file) checkFile();
  showChoices();
});

// A double click on Start must not queue the job twice.
let sentAt = -Infinity;
form.addEventListener("submit", (event) => {
  if (event.timeStamp - sentAt < 1000) event.preventDefault();
  else sentAt = event.timeStamp;
});

addEventListener("pageshow", showChoices);
showChoices();
/** @type {HTMLElement | null} */ (form.querySelector("[aria-invalid=true]"))?.focus();
