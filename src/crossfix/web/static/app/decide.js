// Sending the workspace's decisions, each with the version of the photo that is on screen.
import { $, $$, ask, complain, forgive } from "./page.js";

const RENEW_EVERY = 60_000;
const record = $("#record");
let busy = false;

/** The server's answer, or nothing if it refused. What was typed stays on the page. */
export async function decide(address, body = new FormData()) {
  if (busy) return null;
  busy = true;
  forgive();
  for (const name of ["csrfmiddlewaretoken", "version", "lane"]) body.set(name, record.elements[name].value);
  const answer = await ask(address, body).catch(complain);
  if (answer?.version) record.elements.version.value = answer.version;
  if (answer?.next) location.assign(answer.next);
  else busy = false;
  return answer;
}

for (const form of $$("[data-decision]")) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    decide(form.action, new FormData(form));
  });
}

const { hold } = $(".workspace").dataset;
if (hold) setInterval(() => document.hidden || busy || ask(hold, new FormData(record)).catch(complain), RENEW_EVERY);
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
