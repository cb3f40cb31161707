// Each photo is a request of its own, and is marked as saved only when the server says so.
import { $, ask, isTyping } from "./page.js";

const AT_ONCE = 3;
const form = $("#upload"), chosen = new Map(); // the file of each row that is not yet saved
let sending = false;

function add(files) {
  for (const file of files) {
    const row = $("#file").content.firstElementChild.cloneNode(true);
    const most = +form.dataset.most;
    $("b", row).textContent = file.name;
    $("button", row).onclick = () => {
      chosen.delete(row);
      row.remove();
      count();
    };
    $("#files").prepend(row);
    if (file.size > most) mark(row, "Refused", "bad", `The file is over ${most / 1e6} MB: send a smaller copy.`);
    else chosen.set(mark(row, "Ready"), file);
  }
  count();
}

function mark(row, word, tone = "", reason = "") {
  Object.assign($(".badge", row), { textContent: word, className: `badge ${tone}` });
  $(".muted", row).textContent = reason;
  $("button", row).hidden = !["Ready", "Refused", "Not sent"].includes(word);
  return row;
}

function count() {
  $("#send").disabled = sending || !chosen.size;
  $("#send").textContent = chosen.size ? `Upload ${chosen.size} photo${chosen.size > 1 ? "s" : ""}` : "Upload";
}

async function send(event) {
  event.preventDefault();
  const details = new FormData(form), batch = [...chosen.keys()], left = [...batch];
  if (details.get("taken")) details.set("taken", new Date(details.get("taken")).toISOString());
  let saved = 0;
  const sendOne = async (row) => {
    const body = new FormData();
    details.forEach((value, name) => body.append(name, value));
    body.append("file", chosen.get(row));
    mark(row, "Sending", "info");
    try {
      const photo = await ask(form.action, body);
      $(".badge", mark(row, photo.new ? "Saved" : "Already here", photo.new ? "good" : "warn")).href = `/photos/${photo.id}/`;
      chosen.delete(row);
      saved += 1;
    } catch (error) {
      // A file that is refused stays so. After any other failure, Upload tries it again.
      const isRefused = error.status === 415;
      mark(row, isRefused ? "Refused" : "Not sent", "bad", error.message);
      if (isRefused) chosen.delete(row);
    }
    $("#progress").textContent = `${saved} of ${batch.length} saved.`;
  };
  sending = true;
  count();
  await Promise.all(Array.from({ length: AT_ONCE }, async () => {
    for (let row; (row = left.shift()); ) if (chosen.has(row)) await sendOne(row);
  }));
  sending = false;
  if (!chosen.size) form.reset(); // the next batch has a source of its own
  count();
}

if (form) {
  form.addEventListener("submit", send);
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
    const text = clipboardData.getData("text").trim();
    add(clipboardData.files);
    if (/^https?:\/\//.test(text) && !isTyping(target)) form.elements.source.value = text;
  });
  addEventListener("beforeunload", (event) => chosen.size && event.preventDefault());
}
