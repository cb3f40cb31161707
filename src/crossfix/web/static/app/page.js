// What every page has: shortcuts, dialogs, messages, covered pictures, and asking the server.

export const $ = (selector, root = document) => root.querySelector(selector);
export const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];
export const setup = () => JSON.parse($("#setup").textContent);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function drawing(tag, attributes = {}, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** The server's JSON. A refusal is thrown with the server's sentence and its status. */
export async function ask(address, body) {
  const options = { method: body ? "POST" : "GET", body, headers: { Accept: "application/json" } };
  const response = await fetch(address, options).catch(() => {
    throw new Error("The server cannot be reached: check the connection, and try again.");
  });
  const answer = await response.json().catch(() => null);
  if (response.ok && answer) return answer;
  const message = answer?.error ?? `The server answered ${response.status}: try again.`;
  throw Object.assign(new Error(message), { status: response.status });
}

/** Shows an error where it can be seen: in the open dialog, or else over the page. */
export function complain(error) {
  forgive();
  const dialog = $("dialog[open] > *");
  const note = element("p", { className: `problem ${dialog ? "error" : "toast"}`, role: "alert" }, error.message, " ");
  if ([401, 409].includes(error.status)) note.append(element("a", { href: location.href }, "Reload"));
  (dialog ?? $("#toasts")).append(note);
}

export const forgive = () => $$(".problem").forEach((note) => note.remove());

export const isTyping = (target) => target.matches("textarea, select, input:not([type=checkbox], [type=radio], [type=file])");

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (key === "Escape" && !$("dialog[open]")) {
    $$(".menu").forEach((menu) => (menu.open = false));
    forgive();
    return target.blur();
  }
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
  if (isTyping(target) || $("dialog[open]")) return;
  // A key that is held down must not decide on the next photo too.
  if (key.startsWith("Arrow") ? event.shiftKey || target.closest(".map") : event.repeat) return;
  if (key === "Enter" && target.matches("a, button, summary, [role=button]")) return;
  const wanted = key.length === 1 ? key.toLowerCase() : key;
  const control = $$("[data-key]").find((one) => one.dataset.key === wanted && one.checkVisibility());
  if (!control || control.matches(":disabled")) return;
  event.preventDefault();
  if (control.matches("a, button, [type=checkbox]")) return control.click();
  control.focus();
  if (control.matches("input")) control.select();
});

document.addEventListener("click", (event) => {
  $$(".menu").forEach((menu) => menu.contains(event.target) || (menu.open = false));
  const control = event.target.closest("button");
  if (!control) return;
  if (event.detail) control.blur(); // after a click, Enter is for the page again
  const { reveal, open, close, back } = control.dataset;
  if (reveal) {
    Object.assign(control.previousElementSibling, { src: reveal, hidden: false });
    control.remove();
  }
  if (open) {
    const dialog = document.getElementById(open);
    $$("img[data-src]", dialog).forEach((image) => (image.src = image.dataset.src));
    forgive();
    dialog.showModal();
  }
  if (close !== undefined) control.closest("dialog").close();
  if (back !== undefined) history.back();
});

// A live region is left alone while nobody is looking, and keeps its scroll position.
document.addEventListener("htmx:beforeRequest", (event) => document.hidden && event.preventDefault());
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const top = detail.target.scrollTop;
  document.addEventListener("htmx:afterSwap", () => ($("#live").scrollTop = top), { once: true });
});

$$(".toast").forEach((toast) => setTimeout(() => toast.remove(), 5000));
