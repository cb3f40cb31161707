// What every page has: requests to the server, messages, shortcuts, dialogs and covered pictures.

const PATIENCE = 20_000; // milliseconds before a request counts as lost
const DOUBLE_CLICK = 3000; // milliseconds in which a form is not sent a second time
const UNREACHABLE = "The server cannot be reached: check the connection.";
const UNANSWERED = "The server did not answer, so this may or may not be saved. Try again: nothing is done twice.";

export const $ = (selector, root = document) => root.querySelector(selector);
export const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];
export const setup = () => JSON.parse($("#setup").textContent);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function svgElement(tag, attributes = {}, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

/** Sets an element's text, and hides the element while it has none. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
  node.hidden = !text;
}

/** Signing in again in another tab changes this cookie, and outdates the token in the page's forms. */
function renewCsrfToken(body) {
  const token = document.cookie.match(/(?:^|; )csrftoken=(\w+)/)?.[1];
  if (token) body.set("csrfmiddlewaretoken", token);
}

addEventListener("formdata", ({ formData }) => formData.has("csrfmiddlewaretoken") && renewCsrfToken(formData));

/** Returns the body of the server's answer. A refusal is thrown, with its sentence and `status`. */
async function request(address, body, timeout) {
  if (body) renewCsrfToken(body);
  const signal = timeout ? AbortSignal.timeout(timeout) : undefined;
  let response, text;
  try {
    response = await fetch(address, { method: body ? "POST" : "GET", body, signal, headers: { Accept: "application/json" } });
    text = await response.text();
  } catch {
    throw new Error(body ? UNANSWERED : UNREACHABLE);
  }
  if (response.ok) return text;
  const isOurs = response.headers.get("Content-Type") === "application/json";
  if (!isOurs && response.status >= 500) throw new Error(body ? UNANSWERED : UNREACHABLE); // from a proxy
  const message = isOurs ? JSON.parse(text).error : `The server refused this with status ${response.status}.`;
  throw Object.assign(new Error(message), { status: response.status });
}

export const getHtml = (address) => request(address, undefined, PATIENCE);
export const getJson = async (address) => JSON.parse(await getHtml(address));
export const post = async (address, body, timeout = PATIENCE) => JSON.parse(await request(address, body, timeout));

/** Shows an error where it can be seen: in the open dialog, or else over the page. */
export function showError(error) {
  clearErrors();
  const dialog = $("dialog[open] > *");
  const note = element("p", { className: `problem ${dialog ? "error" : "toast"}`, role: "alert" }, error.message, " ");
  // Chosen files would not survive leaving the page.
  if (error.status === 401) note.append(element("a", { href: location.href, target: $("#upload") ? "_blank" : "" }, "Sign in"));
  if (error.status === 409) note.append(element("a", { href: location.href }, "Reload"));
  (dialog ?? $("#toasts")).append(note);
  note.scrollIntoView({ block: "nearest" });
}

export const clearErrors = () => $$(".problem").forEach((note) => note.remove());

const fadeOut = (toast) => setTimeout(() => toast.remove(), $("a", toast) ? 8000 : 5000);
export const showToast = (text) => fadeOut($("#toasts").appendChild(element("p", { className: "toast" }, text)));
$$(".toast").forEach(fadeOut);
// A phone has no Esc, and there a message can cover the buttons.
$("#toasts").addEventListener("click", ({ target }) => target.matches(".toast") && target.remove());
$("main .error[role=alert]")?.scrollIntoView({ block: "center" }); // a refused field can be a screen down

// Shortcuts

export const isTyping = (target) => target.matches?.("textarea, input:not([type=checkbox], [type=radio], [type=file])");

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (key === "Escape" && !$("dialog[open]")) {
    $$(".menu").forEach((menu) => (menu.open = false));
    clearErrors();
    return target.blur();
  }
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
  if (isTyping(target) || $("dialog[open]") || !$("[data-key]")) return;
  if (target.matches("select")) {
    // A dropdown would take a shortcut for the initial of an option. It gets only capitals.
    if (!/^\S$/.test(key) || (event.shiftKey && /[a-z]/i.test(key))) return;
    event.preventDefault();
  }
  // A key that is held down must not decide on the next photo too.
  if (key.startsWith("Arrow") ? event.shiftKey || target.closest(".map") : event.repeat) return;
  if (key === "Enter" && target.matches("a, button, summary, [role=button]")) return;
  const shortcut = key.length === 1 ? key.toLowerCase() : key;
  const control = $$("[data-key]").find((node) => node.dataset.key === shortcut && node.checkVisibility());
  if (!control || control.matches(":disabled")) return;
  event.preventDefault();
  if (control.matches("a, button, [type=checkbox]")) return control.click();
  if (control === target && control.matches("select")) return chooseNextOption(control);
  control.focus();
  if (control.matches("input")) control.select();
});

function chooseNextOption(select) {
  select.selectedIndex = (select.selectedIndex + 1) % select.length;
  for (const name of ["input", "change"]) select.dispatchEvent(new Event(name, { bubbles: true }));
}

// Buttons, dialogs and covered pictures

const revealed = new Set(); // the addresses of graphic images that were asked for on this page

function reveal(cover) {
  revealed.add(cover.dataset.reveal);
  Object.assign(cover.previousElementSibling, { src: cover.dataset.reveal, hidden: false });
  cover.remove();
}

/** Uncovers again what was uncovered before a part of the page was refreshed. */
export const keepRevealed = () => $$("[data-reveal]").filter((cover) => revealed.has(cover.dataset.reveal)).forEach(reveal);

export function openDialog(dialog) {
  $$("img[data-src]", dialog).forEach((image) => (image.src = image.dataset.src));
  clearErrors();
  dialog.showModal();
  const part = $("[data-load]", dialog); // the server's template has escaped its text
  if (part) getHtml(part.dataset.load).then((html) => (part.innerHTML = html), showError);
}

document.addEventListener("click", (event) => {
  $$(".menu").forEach((menu) => menu.contains(event.target) || (menu.open = false));
  const button = event.target.closest("button");
  if (!button) return;
  if (event.detail) button.blur(); // after a click, Enter is for the page again
  if (button.dataset.reveal) reveal(button);
  if (button.dataset.open) openDialog(document.getElementById(button.dataset.open));
  if ("close" in button.dataset) button.closest("dialog").close();
  if ("back" in button.dataset) history.back();
});

// Double clicks, reloads and Back

// The second half of a double click can land on the next page, where it would decide on another photo.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button")?.type === "submit") event.preventDefault();
}, { capture: true, once: true });

const sentAt = new WeakMap();
addEventListener("submit", (event) => {
  if (event.defaultPrevented) return;
  if (event.timeStamp - sentAt.get(event.target) < DOUBLE_CLICK) event.preventDefault();
  else sentAt.set(event.target, event.timeStamp);
});

// A page that answers a form takes its own address, so that a reload does not send the form again.
if ($("[data-address]")) history.replaceState(null, "", $("[data-address]").dataset.address);

// Back can restore a page from memory, with a picture that has been hidden since.
addEventListener("pagehide", () => $$(".frame img, dialog img").forEach((image) => image.removeAttribute("src")));
addEventListener("pageshow", ({ persisted }) => persisted && !$("[data-keeps-input]") && location.reload());

// A live region rests while its tab is hidden, keeps its scroll position, and says when it is stale.
document.addEventListener("htmx:beforeRequest", (event) => document.hidden && event.preventDefault());
document.addEventListener("htmx:sendError", () => showError(new Error(`${UNREACHABLE} This page may be out of date.`)));
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const top = detail.target.scrollTop;
  clearErrors();
  document.addEventListener("htmx:afterSwap", () => {
    $("#live").scrollTop = top;
    keepRevealed();
  }, { once: true });
});
