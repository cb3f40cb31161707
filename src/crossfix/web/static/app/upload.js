// Each photo is a request of its own, and is marked as saved only when the server says so.
import { $, $$, clearErrors, isTyping, post, showError } from "./page.js";

const AT_ONCE = 3;
const form = $("#upload");
const unsent = new Map(); // the file of each row that is not saved yet
const edited = new Set(); // the fields that were changed since the batch was sent
let isSending = false;

function add(files) {
  const maxBytes = +form.dataset.maxBytes;
  for (const file of files) {
    const row = $("#file").content.firstElementChild.cloneNode(true);
    $("b", row).textContent = file.name;
    $("button", row).onclick = () => {
      unsent.delete(row);
      row.remove();
      showCount();
    };
    $("#files").prepend(row);
    if (file.size > maxBytes) refuse(row, `The file is over ${maxBytes / 1e6} MB: send a smaller copy.`);
    else unsent.set(mark(row, "Ready"), file);
  }
  showCount();
}

function mark(row, word, tone = "", reason = "") {
  Object.assign($(".badge", row), { textContent: word, className: `badge ${tone}` });
  $(".muted", row).textContent = reason;
  $("button", row).hidden = !["Ready", "Refused", "Not sent", "No answer"].includes(word);
  return row;
}

/** Moves a row that needs attention to the top of the list, and into view. */
function raise(row) {
  $("#files").prepend(row);
  if (!isTyping(document.activeElement) || !edited.size) row.scrollIntoView({ block: "nearest" });
}

function refuse(row, reason) {
  unsent.delete(row);
  raise(mark(row, "Refused", "bad", reason));
}

function showCount() {
  $("#send").disabled = isSending || !unsent.size;
  $("#send").textContent = unsent.size ? `Upload ${unsent.size} photo${unsent.size > 1 ? "s" : ""}` : "Upload";
}

/** Sends one file with the batch's details, and returns "saved", "known" or "failed". */
async function sendFile(row, details) {
  const body = new FormData();
  details.forEach((value, name) => body.append(name, value));
  body.append("file", unsent.get(row));
  mark(row, "Sending", "info");
  try {
    const photo = await post(form.action, body, 0); // a slow line may take as long as it needs
    mark(row, photo.new ? "Saved" : "Already here", photo.new ? "good" : "warn", photo.message);
    $(".badge", row).href = `/photos/${photo.id}/`;
    unsent.delete(row);
    if (photo.not_kept.length) raise(row);
    return photo.new ? "saved" : "known";
  } catch (error) {
    // A file that is refused stays so. After any other failure, Upload tries it again.
    if (error.status === 415) refuse(row, error.message);
    else raise(mark(row, error.status ? "Not sent" : "No answer", "bad", error.message));
    if (error.status === 401) showError(error);
    return "failed";
  }
}

async function sendBatch(event) {
  event.preventDefault();
  if (isSending || !unsent.size) return;
  const details = new FormData(form), waiting = [...unsent.keys()], total = waiting.length;
  if (details.get("taken")) details.set("taken", new Date(details.get("taken")).toISOString());
  const counts = { saved: 0, known: 0, failed: 0 };
  isSending = true;
  edited.clear();
  clearErrors();
  showCount();
  await Promise.all(Array.from({ length: AT_ONCE }, async () => {
    while (waiting.length) {
      const row = waiting.shift();
      if (!unsent.has(row)) continue;
      const outcome = await sendFile(row, details);
      counts[outcome] += 1;
      $("#progress").textContent = `${counts.saved} of ${total} saved${counts.known ? `, ${counts.known} already here` : ""}.`;
    }
  }));
  isSending = false;
  if (!unsent.size) clearSentDetails();
  showCount();
}

/** The next batch has a source of its own. Whatever was already typed for it stays. */
function clearSentDetails() {
  for (const field of $$("#details :is(input, textarea)").filter((field) => !edited.has(field))) {
    if (field.type === "checkbox") field.checked = false;
    else field.value = "";
  }
}

if (form) {
  form.addEventListener("submit", sendBatch);
  $("#details").addEventListener("input", ({ target }) => edited.add(target));
  $("[type=file]").addEventListener("change", ({ target }) => {
    add([...target.files]);
    target.value = "";
  });
  for (const name of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(name, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      $(".drop").classList.toggle("over", name === "dragover");
      if (name === "drop") add(event.dataTransfer.files);
    });
  }
  document.addEventListener("paste", ({ clipboardData, target }) => {
    const text = clipboardData.getData("text").trim(), { source } = form.elements;
    add(clipboardData.files);
    if (!/^https?:\/\//.test(text) || isTyping(target) || (source.value && !isSending)) return;
    source.value = text;
    edited.add(source);
  });
  addEventListener("beforeunload", (event) => unsent.size && event.preventDefault());
}
