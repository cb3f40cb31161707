// The script of an expert's sheet. An item is one sampled photo, and a question is one indicator or
// the match decision. Answers stay in the browser's storage until they are saved as a CSV file.
"use strict";
const $ = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];

const form = $("form");
const picker = $("#item");
const expert = form.dataset.expert;
const items = all(".views").map((views) => views.dataset.item);
const questions = all(".question");
const names = questions.map((question) => question.dataset.name);
const indicators = names.filter((name) => name !== "decision");
const COLUMNS = ["expert", "id", "indicator", "score", "decision", "note"];

// Each answer is stored under a key of its own, so two open tabs never undo each other's work.
const unstored = new Map(); // It holds the answers that the browser refused to store.
const key = (item, name) => `crossfix/${expert}/${item}/${name}`;
let unsaved = false;

function getAnswer(item, name) {
  try {
    return unstored.get(key(item, name)) ?? localStorage.getItem(key(item, name)) ?? "";
  } catch {
    return "";
  }
}

function setAnswer(item, name, value) {
  try {
    localStorage.setItem(key(item, name), value);
    unstored.delete(key(item, name));
  } catch {
    unstored.set(key(item, name), value);
  }
  unsaved = true;
}

const isFinished = (item) => names.every((name) => getAnswer(item, name));

function showStatus(text) {
  $("#status").textContent = text;
}

function showProgress() {
  const done = items.map(isFinished);
  items.forEach((item, index) => (picker.options[index].text = item + (done[index] ? " ✓" : "")));
  const answered = names.filter((name) => getAnswer(picker.value, name)).length;
  $("#progress").textContent =
    `${answered} of ${names.length} answered · ${done.filter(Boolean).length} of ${items.length} photos done`;
}

function showAnswers() {
  for (const input of all("form input")) input.checked = getAnswer(picker.value, input.name) === input.value;
  $("#note").value = getAnswer(picker.value, "note");
  showProgress();
}

function showItem(index) {
  picker.selectedIndex = index;
  all(".views").forEach((views, other) => (views.hidden = other !== index));
  $("#previous").disabled = index === 0;
  $("#next").disabled = index === items.length - 1;
  showAnswers();
}

// Show an item, and focus its first unanswered question.
function goTo(index) {
  showItem(index);
  focusOn(questions.find((question) => !getAnswer(items[index], question.dataset.name)) ?? questions[0]);
}

function focusOn(question) {
  (question.querySelector(":checked") ?? question.querySelector("input")).focus({ preventScroll: true });
  question.scrollIntoView({ block: "nearest" });
}

function recordAnswer(name, value) {
  setAnswer(picker.value, name, value);
  showProgress();
  showStatus(unstored.size ? "This browser cannot keep answers: press Save often." : "Kept in this browser.");
}

// A key answers the focused question and moves on. Delete or Backspace clears the answer.
function handleKey(event) {
  const question = event.target.closest(".question");
  if (!question || event.ctrlKey || event.metaKey || event.altKey) return;
  const keys = question.dataset.name === "decision" ? { y: "match", n: "no_match" } : { 0: "0", 1: "1", 2: "2" };
  const value = { ...keys, delete: "", backspace: "" }[event.key.toLowerCase()];
  if (value === undefined) return;
  event.preventDefault();
  recordAnswer(question.dataset.name, value);
  showAnswers();
  const next = questions[questions.indexOf(question) + 1];
  if (value && next) focusOn(next);
  else if (value) $("#onward").focus();
}

// A quote mark goes before text that a spreadsheet would run as a formula.
const toCell = (text) => `"${text.replace(/^(?='*[=+\-@\t\r])/, "'").replaceAll('"', '""')}"`;
const fromCell = (text) =>
  text.replace(/^"(.*)"$/s, "$1").replaceAll('""', '"').replace(/^'(?='*[=+\-@\t\r])/, "");

// Download the answers. An item's decision and note go on the row of its first indicator.
function save() {
  const rows = items.flatMap((item) =>
    indicators.map((name, index) => [
      expert,
      item,
      name,
      getAnswer(item, name),
      index === 0 ? getAnswer(item, "decision") : "",
      index === 0 ? getAnswer(item, "note") : "",
    ]),
  );
  const text = [COLUMNS, ...rows].map((row) => row.map(toCell).join(",") + "\r\n").join("");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
  link.download = `${expert}-answers.csv`;
  link.click();
  unsaved = false;
  showStatus(`Saved as ${link.download}.`);
}

// Read CSV text into one object for each row. The first separator in the text is the file's.
function parseCsv(text) {
  const rows = [[]];
  const separator = text.match(/[,;\t]/)?.[0] ?? ",";
  const cells = new RegExp(`("(?:[^"]|"")*"|[^${separator}\\r\\n]*)(${separator}|\\r?\\n|$)`, "g");
  for (const [, cell, end] of text.matchAll(cells)) {
    rows.at(-1).push(fromCell(cell).trim());
    if (end !== separator) rows.push([]);
  }
  const [header, ...body] = rows.filter((row) => row.some(Boolean));
  return body.map((row) => Object.fromEntries(header.map((name, index) => [name, row[index] ?? ""])));
}

// Take up the answers of a saved file, asking first if they would replace different ones.
async function load() {
  const rows = parseCsv(await $("#file").files[0].text());
  $("#file").value = "";
  const belongsHere = (row) =>
    row.expert === expert && items.includes(row.id) && indicators.includes(row.indicator) &&
    ["", "0", "1", "2"].includes(row.score) && ["", "match", "no_match"].includes(row.decision);
  if (!rows.length || !rows.every(belongsHere)) return showStatus("Not loaded: choose a file that this sheet saved.");
  const answers = rows
    .flatMap((row) => [[row.id, row.indicator, row.score], [row.id, "decision", row.decision], [row.id, "note", row.note]])
    .filter(([, , value]) => value);
  const changed = answers.filter(([item, name, value]) => ![value, ""].includes(getAnswer(item, name))).length;
  if (changed && !confirm(`The file would change ${changed} of the answers here. Load it?`)) return;
  for (const [item, name, value] of answers) setAnswer(item, name, value);
  showAnswers();
  showStatus(`Loaded ${answers.length} answers.`);
}

form.oninput = (event) => recordAnswer(event.target.name, event.target.value);
form.onkeydown = handleKey;
form.onsubmit = (event) => event.preventDefault();
picker.onchange = () => showItem(picker.selectedIndex);
$("#previous").onclick = () => goTo(picker.selectedIndex - 1);
$("#next").onclick = () => goTo(picker.selectedIndex + 1);
$("#onward").onclick = () => {
  const open = items.flatMap((item, index) => (isFinished(item) ? [] : [index]));
  if (open.length) goTo(open.find((index) => index > picker.selectedIndex) ?? open[0]);
  else showStatus("Every photo is done: press Save, and send the file back.");
};
$("#save").onclick = save;
$("#load").onclick = () => $("#file").click();
$("#file").onchange = load;
for (const button of all(".views button")) {
  button.onclick = () => {
    $("dialog img").src = button.querySelector("img").src;
    $("dialog").showModal();
  };
}
$("dialog").onclick = () => $("dialog").close();
window.onstorage = showAnswers;
window.onbeforeunload = (event) => {
  if (unsaved && unstored.size) event.preventDefault();
};

$("#guide").open = !items.some(isFinished);
showItem(Math.max(0, items.findIndex((item) => !isFinished(item))));
