// The workspace's form: its draft, and the decisions that are sent with it.
//
// Each change is written to the browser's storage at once, and stays there until the server has it.
import { $, $$, clearErrors, post, setText, setup, showError } from "./page.js";

const SAVE_AFTER = 400; // milliseconds without a further change
const RENEW_EVERY = 60_000;
const TEXT_FIELDS = ["position", "origin", "precision", "lifeline", "damage", "hazard", "caption", "source", "taken"];
const PAGE_FIELDS = ["csrfmiddlewaretoken", "version", "lane", "search_id", "seen_graphic"];
const { draft, draftKey, colleaguesDraft } = setup(), addresses = $(".workspace").dataset;

export const form = $("#record"), fields = form.elements, isEditing = Boolean($("#send"));
let changes = 0, savedChanges = 0, saveTimer, saving = null, isRefused = false;
let isDeciding = false, once = randomKey();

export const isBusy = () => isDeciding;
const hasUnsaved = () => savedChanges < changes;

function randomKey() {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}

function values() {
  const texts = Object.fromEntries(TEXT_FIELDS.map((name) => [name, fields[name].value]));
  return { ...texts, tags: $$("[name=tags]:checked").map((tag) => tag.value), graphic: fields.graphic.checked };
}

function fill(entered) {
  for (const name of TEXT_FIELDS) if (name in entered) fields[name].value = entered[name];
  if (entered.tags) $$("[name=tags]").forEach((tag) => (tag.checked = entered.tags.includes(tag.value)));
  if (entered.graphic) fields.graphic.checked = true;
  showLabels();
}

function showLabels() {
  $("#tags").textContent = values().tags.join("; ") || "None";
  for (const mark of $$("[data-suggested]")) {
    const value = values()[mark.dataset.for];
    mark.hidden = [value].flat().sort().join() !== mark.dataset.suggested;
  }
}

/** Records a change to the form, which the server gets a moment later. */
export function noteChange() {
  changes += 1;
  isRefused = false;
  showLabels();
  localStorage.setItem(draftKey, JSON.stringify({ values: values(), colleaguesDraft }));
  clearTimeout(saveTimer);
  const isNewlyGraphic = fields.graphic.checked && fields.seen_graphic.value === "false";
  saveTimer = setTimeout(retryDraft, isNewlyGraphic ? 0 : SAVE_AFTER);
}

/** Sends the draft if the server lacks it, unless it was refused or a decision is on its way. */
export const retryDraft = () => isDeciding || isRefused || saveDraft();

async function saveDraft() {
  while (saving) await saving;
  if (!hasUnsaved()) return;
  const sent = changes, body = new FormData(form);
  saving = post(addresses.draft, body).then(() => {
    savedChanges = sent;
    if (body.has("graphic")) fields.seen_graphic.value = "true";
    if (!hasUnsaved()) localStorage.removeItem(draftKey);
    setText($("#draft-note"), "Draft saved");
  }, (error) => {
    isRefused = error.status === 400 || error.status === 409;
    setText($("#draft-note"), "Draft kept in this browser only");
  }).finally(() => (saving = null));
  await saving;
}

/** Ticks Graphic if somebody else has marked the photo since the page was opened. */
export function showGraphic(isGraphic) {
  if (!isGraphic || saving || fields.seen_graphic.value === "true") return;
  fields.seen_graphic.value = "true";
  fields.graphic.checked = true;
}

/**
 * Sends a decision, and follows the server to the next page. Returns whether it was accepted.
 * With `record` "always" the form goes along, and with "unsaved" only if its draft is not saved.
 */
export async function decide(address, body, record = "") {
  if (isDeciding) return false;
  isDeciding = true;
  clearErrors();
  await (record === "always" ? saving : saveDraft());
  const carriesRecord = isEditing && (record === "always" || (record === "unsaved" && hasUnsaved()));
  if (carriesRecord) new FormData(form).forEach((value, name) => body.append(name, value));
  for (const name of PAGE_FIELDS) body.set(name, fields[name].value);
  body.set("once", once); // it stays the same until an answer arrives, so a retry is recognised
  const answer = await post(address, body).catch(showError);
  if (answer) once = randomKey();
  if (answer && carriesRecord) localStorage.removeItem(draftKey);
  if (answer?.next) location.assign(answer.next);
  else isDeciding = false;
  return Boolean(answer);
}

for (const decision of $$("[data-decision]")) {
  decision.addEventListener("submit", (event) => {
    event.preventDefault();
    decide(event.submitter?.getAttribute("formaction") ?? decision.action, new FormData(decision), decision.dataset.decision);
  });
}

// Hidden inputs have no default to return to, so the photo's own values are noted first.
const stored = values();
fill(draft);
if (isEditing) {
  const unsent = JSON.parse(localStorage.getItem(draftKey));
  // Changes that never reached the server give way to a draft that a colleague has made since.
  if (unsent && (!colleaguesDraft || colleaguesDraft === unsent.colleaguesDraft)) {
    fill(unsent.values);
    noteChange();
  }
  form.addEventListener("input", noteChange);
  $("#discard")?.addEventListener("click", async () => {
    fill(stored);
    noteChange();
    await saveDraft();
    location.reload();
  });
}

if (addresses.hold) {
  // A refusal needs no message here, because the page's status says what has happened.
  setInterval(() => document.hidden || isDeciding || post(addresses.hold, new FormData(form)).catch(() => {}), RENEW_EVERY);
}
