// The workspace: the candidates, the map, searching again, and following the photo on the server.
import { markPhoto, showAerial, StreetView } from "./imagery.js";
import { drawBox, icon, makeMap, near, show } from "./map.js";
import { $, $$, element, getJson, isTyping, openDialog, setText, setup, showError, showToast, svgElement } from "./page.js";
import { Pin, positionText } from "./pin.js";
import { decide, fields, form, isBusy, isEditing, retryDraft, showGraphic } from "./record.js";
import { RedactionEditor } from "./redact.js";

const NUDGE = 6; // pixels
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const POLL = { searching: 500, failing: 1500, idle: 4000 }; // milliseconds
const CLICK_DELAY = 250; // milliseconds that a click waits to see whether it is a double click
const WEAK = "Nothing matches well, so these candidates are weak. The place may lie outside the imagery that was searched.";

const given = setup(), addresses = $(".workspace").dataset;
const map = makeMap(given.map), markers = L.layerGroup().addTo(map);
const pin = new Pin(map, look);
const cone = svgElement("svg", { viewBox: "-40 -40 80 80" }, svgElement("path", { d: "M0 0-24-30A38 38 0 0 1 24-30z" }));
const wedge = L.marker([0, 0], { icon: icon("wedge", cone, 90), interactive: false, keyboard: false, zIndexOffset: -1000 }).addTo(map);
const footprint = L.polygon([], { className: "footprint", interactive: false }).addTo(map); // of a photo from the air
const street = new StreetView(given.fov, (bearing) => {
  cone.style.visibility = bearing === null ? "hidden" : "";
  cone.style.rotate = `${bearing ?? 0}deg`;
});
const redaction = $("#redact") && new RedactionEditor(given.status.image);

let status = given.status; // the server's latest word on the photo
let search = status; // the search whose candidates are on the page
let chosen = null; // the candidate beside the photo
let feedback = ""; // what became of the volunteer's own search
let shownEvidence = "";
let pollTimer, polls = 0, cancelDrawing, pendingClick;

// Candidates

/** Puts a candidate beside the photo, or else the imagery that is nearest to the pin. */
function look(place) {
  chosen = place?.rank ? place : null;
  markPhoto(chosen?.marks ?? []);
  street.show(place?.street, chosen?.yaw ?? 0, chosen?.marks);
  showAerial(place?.aerial);
  footprint.setLatLngs((place?.outline ?? []).map((corner) => near(map, corner)));
  $("#elsewhere").hidden = !place;
  if (place) {
    wedge.setLatLng(near(map, place));
    map.panInside(near(map, place), { padding: [50, 50], animate: false });
    for (const link of $$("#elsewhere a")) {
      link.href = link.dataset.href.replaceAll("LAT", place.lat.toFixed(6)).replaceAll("LON", place.lon.toFixed(6));
    }
  }
  if (isEditing) {
    $("#accept").hidden = !chosen;
    $("#accept span").textContent = `Accept candidate ${chosen?.rank}`;
  }
  setText($("#place"), chosen ? describeCandidate(chosen) : "");
  pin.shown = chosen;
  pin.describe();
  drawCandidates();
  showOpinion();
}

function describeCandidate({ place, quotes, basis, radius_m }) {
  const words = quotes.length ? `The post says ${quotes.map((quote) => `“${quote}”`).join(", ")}.` : "";
  const doubt = basis === "words" ? `Only these words point here, to within about ${radius_m.toLocaleString("en")} m.` : "";
  return [place && `${place}.`, words, doubt].filter(Boolean).join(" ");
}

function drawCandidates() {
  markers.clearLayers();
  if (search.area) map.shapes(search.area, { className: "searched", interactive: false }).addTo(markers);
  if (given.camera) {
    // The label hangs below its spot, where a candidate on the same spot cannot cover it.
    const options = { icon: icon("spot gps", "GPS", 28, { iconAnchor: [14, -14] }), title: "The camera’s GPS", keyboard: false };
    L.marker(near(map, given.camera), options).addTo(markers).on("click", () => isEditing && useCamera());
  }
  $("#candidates").replaceChildren(...search.candidates.map((candidate) => {
    const { rank, chance, verdict } = candidate, isChosen = candidate === chosen;
    const title = `Candidate ${rank}: ${chance} chance of being within ${given.rightWithin} m`;
    const options = { icon: icon(isChosen ? "spot chosen" : "spot", rank, 26), title, keyboard: false, zIndexOffset: isChosen ? 900 : 0 };
    L.marker(near(map, candidate), options).addTo(markers).on("click", () => look(candidate));
    const properties = { className: `candidate ${verdict}`, title, ariaPressed: isChosen, onclick: () => look(candidate) };
    const button = element("button", properties, element("kbd", {}, rank), element("span", {}, isChosen ? `${chance} chance` : chance));
    button.dataset.key = rank;
    return button;
  }));
}

function showOpinion() {
  const isCurrent = status.id === search.id, findings = $("#findings");
  const evidence = (isCurrent ? status : search).evidence[chosen?.rank - 1] ?? "";
  if (shownEvidence !== evidence) {
    findings.innerHTML = shownEvidence = evidence; // the server's template has escaped the judge's words
    $$("details", findings).forEach((grid) => (grid.open = true));
  }
  const opinion = $(":is(h3, b)", findings)?.textContent ?? (isCurrent && status.judging ? "The judge is still looking" : "");
  Object.assign($("#opinion"), { hidden: !opinion, disabled: !evidence });
  $("#opinion span").textContent = opinion;
}

/** Replaces the candidates on the page with those of the latest search. */
function showLatestSearch() {
  search = status;
  pin.candidates = search.candidates;
  fields.search_id.value = search.id ?? "";
  const [first] = search.candidates;
  for (const imagery of ["street", "aerial"]) $(`#${imagery}`).hidden &&= !search.candidates.some((candidate) => candidate[imagery]);
  if (first) {
    map.invalidateSize();
    map.setView([first.lat, first.lon], 16, { animate: false });
    show(map, search.candidates.map((candidate) => near(map, candidate)));
  }
  look(first);
}

/** Shows a search that the volunteer has asked for. A pin on a candidate that is gone is cleared. */
function switchSearch() {
  showLatestSearch();
  feedback = search.area ? `In the area that you chose, the best candidate has a ${search.candidates[0].chance} chance.` : "";
  if (!isEditing || !pin.isOnEarlierCandidate) return;
  pin.move("", "");
  feedback += " Your pin was on an earlier candidate, so it is cleared.";
}

function showSearchNotes() {
  const [first] = search.candidates, isWeak = first?.verdict === "no_match";
  const outcome = status.problem || [feedback, isWeak ? WEAK : ""].join(" ").trim();
  const note = $("#search-note");
  setText(note, status.searching ? "Searching…" : outcome);
  note.classList.toggle("busy", status.searching);

  const isWaiting = status.secondLook && status.id === search.id;
  const secondLook = isWaiting ? "A second look is on its way." : search.thorough ? "These candidates come from a second look." : "";
  setText($("#search-remarks"), secondLook);
  setText($("#notes"), search.notes.join(" "));

  // The lane is the verdict of the latest search, so it must not stand beside older candidates.
  if (status.lane && (status.id === search.id || !status.candidates.length)) Object.assign($("#status"), { textContent: status.lane.label, className: `badge lane-${status.lane.name}` });

  const [newer] = status.id === search.id ? [] : status.candidates;
  $("#newer").hidden = !newer;
  if (newer) $("#newer span").textContent = `${status.thorough ? "A second look" : "A newer search"} has finished. Its best candidate has a ${newer.chance} chance.`;
}

// Following the server

function showStatus(latest) {
  const isOutdated = latest.version !== +fields.version.value;
  const hasNewImage = latest.image.key !== given.status.image.key || latest.image.graphic !== given.status.image.graphic;
  if (!isEditing && (isOutdated || hasNewImage) && !$("dialog[open] form")) return location.reload();
  status = latest;
  $("#outdated").hidden = !isOutdated;
  $("#outdated span").textContent = `This photo has changed: ${latest.lastStep}.`;
  showImage(latest.image);
  if (latest.id !== search.id && latest.candidates.length) {
    // Candidates never change under a volunteer's eyes, unless that is what they have asked for.
    if (latest.area && !latest.thorough) switchSearch();
    else if (!pin.isPlaced && (!isEditing || !search.candidates.length)) showLatestSearch();
  } else if (latest.id !== search.id && !pin.isPlaced) {
    showLatestSearch(); // the settings have changed, and the old candidates no longer hold
  }
  showSearchNotes();
  showOpinion();
}

function showImage(image) {
  $("#withheld").hidden = !image.withheld;
  if (!$("dialog[open]")) showGraphic(image.graphic);
  redaction?.follow(image);
  if (!image.url) {
    if ($("#photo img")) $("#photo .frame").replaceWith(element("span", { className: "frame cover" }, "Image withheld"));
    $$("dialog img").forEach((picture) => picture.remove());
  }
  $$("[data-reveal]").forEach((cover) => (cover.dataset.reveal = image.url));
  $$("img[data-src]").forEach((picture) => (picture.dataset.src = image.url));
  $$(":is(#photo, dialog) img[src]").forEach((picture) => picture.getAttribute("src") === image.url || (picture.src = image.url));
}

/** Asks for the photo's status, again and again. A request that fails is simply repeated. */
async function poll() {
  const request = ++polls;
  clearTimeout(pollTimer);
  const latest = document.hidden ? null : await getJson(addresses.status).catch((error) => error);
  if (request !== polls) return;
  const hasFailed = latest instanceof Error;
  if (hasFailed) {
    $("#connection span").textContent = latest.status ? latest.message : `${latest.message} Trying again…`;
    $("#connection a").hidden = latest.status !== 401;
    if (status.searching) $("#search-note").hidden = true;
  } else if (latest && !isBusy()) {
    showStatus(latest);
    retryDraft();
  }
  if (latest) $("#connection").hidden = !hasFailed;
  pollTimer = setTimeout(poll, hasFailed ? POLL.failing : status.searching ? POLL.searching : POLL.idle);
}

// The volunteer's actions

const useCamera = () => pin.move(positionText(given.camera), "camera");

async function searchIn(bounds) {
  toggleDrawing(false);
  const body = new FormData();
  body.set("area", bounds.toBBoxString());
  $("#search-note").classList.add("feedback");
  if (await decide($("#draw").value, body)) {
    status = { ...status, searching: true };
    showSearchNotes();
  }
  poll();
}

function toggleDrawing(isOn) {
  cancelDrawing?.();
  cancelDrawing = isOn ? drawBox(map, searchIn) : null;
  if ($("#draw")) $("#draw").ariaPressed = isOn;
}

/** A click places the pin only once it has not turned out to be half of a double click. */
function onMapClick({ latlng, originalEvent }) {
  if ($("#map").classList.contains("drawing") || originalEvent.detail > 1) return;
  pendingClick?.place();
  const click = { at: performance.now(), isPlaced: false, timer: setTimeout(() => click.place(), CLICK_DELAY) };
  click.place = () => {
    clearTimeout(click.timer);
    if (!click.isPlaced) pin.placeAt(latlng);
    click.isPlaced = true;
  };
  pendingClick = click;
}

/** After a slow double click the pin has moved already, so that move is undone. */
function onMapDoubleClick() {
  if (!pendingClick || performance.now() - pendingClick.at > 4 * CLICK_DELAY) return;
  clearTimeout(pendingClick.timer);
  if (pendingClick.isPlaced) pin.undo();
  pendingClick = null;
}

/** Text that is pasted outside a field counts only if it is a position and there is no pin yet. */
async function onPaste({ clipboardData, target }) {
  if (isTyping(target) || $("dialog[open]")) return;
  const position = clipboardData.getData("text").trim();
  const canBePosition = /\d/.test(position) && position.length < 1000;
  const spot = canBePosition && !pin.isPlaced && (await getJson(`${addresses.spot}?${new URLSearchParams({ position })}`).catch(() => null));
  if (spot && !pin.isPlaced) pin.move(position, "person");
  else showToast("Nothing was pasted. To paste a position, press P or click its field first.");
}

async function submit(event) {
  event.preventDefault();
  if (fields.taken.validity.badInput) return showError(new Error("The time is incomplete: correct it under Time and link."));
  pendingClick?.place();
  const spot = await pin.settle();
  if (spot && !fields.precision.value) fields.precision.focus();
  if (!spot?.outside || !fields.precision.value) return decide(form.action, new FormData(), "always");
  $("#far p").textContent = `${positionText(spot)}: ${spot.outside}.`;
  Object.assign($("#swap"), { hidden: !spot.swapped, onclick: () => pin.move(positionText(spot.swapped), "person") });
  if (!$("#far").open) openDialog($("#far"));
}

function onKey(event) {
  const { key, target } = event, hasModifier = event.ctrlKey || event.metaKey;
  if (key === "Escape") toggleDrawing(false);
  if (key === "Enter" && target.matches("#record dialog input")) {
    event.preventDefault(); // here Enter ends the dialog, and does not submit the record behind it
    return target.closest("dialog").close();
  }
  if ($("dialog[open]")) return;
  if (key === "Enter" && !event.repeat && (hasModifier || target.matches("#record select"))) return submit(event);
  if (key === "Enter" && target === fields.position) {
    event.preventDefault(); // the pin is to be seen before it is submitted
    target.blur();
  } else if (isTyping(target)) {
    return;
  } else if (hasModifier && key.toLowerCase() === "z") {
    event.preventDefault();
    pendingClick?.place();
    pin.undo();
  } else if (event.shiftKey && key in ARROWS && map.hasLayer(pin.marker)) {
    event.preventDefault();
    event.stopPropagation();
    pin.placeAt(map.unproject(map.project(pin.marker.getLatLng()).add(L.point(ARROWS[key]).multiplyBy(NUDGE))));
  }
}

if (isEditing) {
  $("#accept").onclick = () => pin.accept(chosen);
  $("#pin-here").onclick = () => pin.placeAt(map.getCenter());
  if (given.camera) $("#camera").onclick = useCamera;
  if ($("#draw")) {
    $("#draw").onclick = () => toggleDrawing(!cancelDrawing);
    $("#search-view").onclick = () => searchIn(map.getBounds());
  }
  map.on("click", onMapClick);
  $("#map").addEventListener("dblclick", onMapDoubleClick, { capture: true }); // the pin may lie in the way
  // Whatever the volunteer does next comes after the click, so the click must not wait any longer.
  document.addEventListener("keydown", () => pendingClick?.place(), { capture: true });
  document.addEventListener("pointerdown", ({ target }) => target.closest("#map") || pendingClick?.place(), { capture: true });
  form.onsubmit = submit;
  document.addEventListener("keydown", onKey, { capture: true });
  document.addEventListener("paste", onPaste);
}

$("#newer button").onclick = () => {
  switchSearch();
  showSearchNotes();
};
$("#marks").onclick = () => ($("#marks").ariaPressed = $("#marks").ariaPressed !== "true");
$$(".turn button").forEach((button) => (button.onclick = () => street.turn(+button.value)));
$$(".zoom").forEach((zoom) => (zoom.onclick = () => zoom.classList.toggle("closer")));
document.addEventListener("visibilitychange", poll);
showLatestSearch();
showSearchNotes();
pin.read(pin.isPlaced);
pollTimer = setTimeout(poll, status.searching ? POLL.searching : POLL.idle);
