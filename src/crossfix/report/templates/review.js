"use strict";
const $ = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];

const form = $("form"), picker = $("#item"), expert = form.dataset.expert;
const items = all(".views").map((views) => views.dataset.item);
const questions = all(".question");
const names = questions.map((question) => question.dataset.name);
const indicators = names.filter((name) => name !== "decision");
const COLUMNS = ["expert", "id", "indicator", "score", "decision", "note"];

// Each answer is stored under a key of its own, so two open tabs never undo each other's work.
const unstored = new Map(); // what the browser refused to keep
const key = (item, name) => `crossfix/${expert}/${item}/${name}`;
let unsaved = false;

function get(item, name) {
  try {
    return unstored.get(key(item, name)) ?? localStorage.getItem(key(item, name)) ?? "";
  } catch {
    return "";
  }
}

function set(item, name, value) {
  try {
    localStorage.setItem(key(item, name), value);
    unstored.delete(key(item, name));
  } catch {
    unstored.set(key(item, name), value);
  }
  unsaved = true;
}

const finished = (item) => names.every((name) => get(item, name));

function say(text) {
  $("#status").textContent = text;
}

function tally() {
  const done = items.map(finished);
  items.forEach((item, at) => (picker.options[at].text = item + (done[at] ? " ✓" : "")));
  const here = names.filter((name) => get(picker.value, name)).length;
  $("#progress").textContent =
    `${here} of ${names.length} answered · ${done.filter(Boolean).length} of ${items.length} photos done`;
}

function fill() {
  for (const input of all("form input")) input.checked = get(picker.value, input.name) === input.value;
  $("#note").value = get(picker.value, "note");
  tally();
}

function show(at) {
  picker.selectedIndex = at;
  all(".views").forEach((views, other) => (views.hidden = other !== at));
  $("#previous").disabled = at === 0;
  $("#next").disabled = at === items.length - 1;
  fill();
}

function go(at) {
  show(at);
  focusOn(questions.find((question) => !get(items[at], question.dataset.name)) ?? questions[0]);
}

function focusOn(question) {
  (question.querySelector(":checked") ?? question.querySelector("input")).focus({ preventScroll: true });
  question.scrollIntoView({ block: "nearest" });
}

function answer(name, value) {
  set(picker.value, name, value);
  tally();
  say(unstored.size ? "This browser cannot keep answers: press Save often." : "Kept in this browser.");
}

function type(event) {
  const question = event.target.closest(".question");
  if (!question || event.ctrlKey || event.metaKey || event.altKey) return;
  const keys = question.dataset.name === "decision" ? { y: "match", n: "no_match" } : { 0: "0", 1: "1", 2: "2" };
  const value = { ...keys, delete: "", backspace: "" }[event.key.toLowerCase()];
  if (value === undefined) return;
  event.preventDefault();
  answer(question.dataset.name, value);
  fill();
  const next = questions[questions.indexOf(question) + 1];
  if (value && next) focusOn(next);
  else if (value) $("#onward").focus();
}

// A quote mark goes before text that a spreadsheet would run as a formula.
const toCell = (text) => `"${text.replace(/^(?='*[=+\-@\t\r])/, "'").replaceAll('"', '""')}"`;
const fromCell = (text) =>
  text.replace(/^"(.*)"$/s, "$1").replaceAll('""', '"').replace(/^'(?='*[=+\-@\t\r])/, "");

function save() {
  const rows = items.flatMap((item) =>
    indicators.map((name, at) => [
      expert, item, name, get(item, name), at ? "" : get(item, "decision"), at ? "" : get(item, "note"),
    ]),
  );
  const text = [COLUMNS, ...rows].map((row) => row.map(toCell).join(",") + "\r\n").join("");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
  link.download = `${expert}-answers.csv`;
  link.click();
  unsaved = false;
  say(`Saved as ${link.download}.`);
}

function parse(text) {
  const rows = [[]];
  const separator = text.match(/[,;\t]/)?.[0] ?? ",";
  const cells = new RegExp(`("(?:[^"]|"")*"|[^${separator}\\r\\n]*)(${separator}|\\r?\\n|$)`, "g");
  for (const [, cell, end] of text.matchAll(cells)) {
    rows.at(-1).push(fromCell(cell).trim());
    if (end !== separator) rows.push([]);
  }
  const [header, ...body] = rows.filter((row) => row.some(Boolean));
  return body.map((row) => Object.fromEntries(header.map((name, at) => [name, row[at] ?? ""])));
}

async function load() {
  const rows = parse(await $("#file").files[0].text());
  $("#file").value = "";
  const fits = (row) =>
    row.expert === expert && items.includes(row.id) && indicators.includes(row.indicator) &&
    ["", "0", "1", "2"].includes(row.score) && ["", "match", "no_match"].includes(row.decision);
  if (!rows.length || !rows.every(fits)) return say("Not loaded: choose a file that this sheet saved.");
  const answers = rows
    .flatMap((row) => [[row.id, row.indicator, row.score], [row.id, "decision", row.decision], [row.id, "note", row.note]])
    .filter(([, , value]) => value);
  const changed = answers.filter(([item, name, value]) => ![value, ""].includes(get(item, name))).length;
  if (changed && !confirm(`The file would change ${changed} of the answers here. Load it?`)) return;
  for (const one of answers) set(...one);
  fill();
  say(`Loaded ${answers.length} answers.`);
}

form.oninput = (event) => answer(event.target.name, event.target.value);
form.onkeydown = type;
form.onsubmit = (event) => event.preventDefault();
picker.onchange = () => show(picker.selectedIndex);
$("#previous").onclick = () => go(picker.selectedIndex - 1);
$("#next").onclick = () => go(picker.selectedIndex + 1);
$("#onward").onclick = () => {
  const open = items.flatMap((item, at) => (finished(item) ? [] : [at]));
  if (open.length) go(open.find((at) => at > picker.selectedIndex) ?? open[0]);
  else say("Every photo is done: press Save, and send the file back.");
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
window.onstorage = fill;
window.onbeforeunload = (event) => {
  if (unsaved && unstored.size) event.preventDefault();
};

$("#guide").open = !items.some(finished);
show(Math.max(0, items.findIndex((item) => !finished(item))));
