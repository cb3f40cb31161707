// The workspace: candidates, the pin, and searching again.
import { decide } from "./decide.js";
import { markPhoto, showAerial, StreetView } from "./imagery.js";
import { drawBox, icon, makeMap, near, pinIcon, show } from "./map.js";
import { $, $$, ask, complain, drawing, element, forgive, isTyping, setup } from "./page.js";
import { editBlurs } from "./redact.js";

const NUDGE = 6; // pixels
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const given = setup(), addresses = $(".workspace").dataset;
const record = $("#record"), fields = record.elements, editing = Boolean($("#send"));
const map = makeMap(given.map), spots = L.layerGroup().addTo(map);
const pin = L.marker([0, 0], { icon: pinIcon(), draggable: editing, keyboard: false, zIndexOffset: 2000 });
const cone = drawing("svg", { viewBox: "-40 -40 80 80" }, drawing("path", { d: "M0 0-24-30A38 38 0 0 1 24-30z" }));
const wedge = L.marker([0, 0], { icon: icon("wedge", cone, 90), interactive: false, keyboard: false, zIndexOffset: -1000 }).addTo(map);
const street = new StreetView(given.fov, (bearing) => {
  cone.style.visibility = bearing === null ? "hidden" : "";
  cone.style.rotate = `${bearing ?? 0}deg`;
});
const text = ({ lat, lon }) => `${lat.toFixed(7)}, ${lon.toFixed(7)}`;
const isAt = (one, other) => near(map, one).distanceTo(near(map, other)) < 0.5;
let search = { candidates: [], id: NaN }, chosen = null, lastAsked = 0, watching, cancelDrawing;
let precisionIsOurs = false; // filled in on accepting a candidate, and not chosen by a person

/** Put a candidate beside the photo, or else the imagery nearest to the pin. */
function look(place) {
  chosen = place?.rank ? place : null;
  markPhoto(chosen?.marks ?? []);
  street.show(place?.street, chosen?.yaw ?? 0, chosen?.marks);
  showAerial(place?.aerial);
  $("#elsewhere").hidden = !place;
  if (place) {
    wedge.setLatLng(near(map, place));
    map.panInside(near(map, place), { padding: [40, 40], animate: false });
    $$("#elsewhere a").forEach((link) => (link.href = link.dataset.href.replaceAll("LAT", place.lat.toFixed(6)).replaceAll("LON", place.lon.toFixed(6))));
  }
  if (editing) {
    $("#accept").hidden = !chosen;
    $("#accept span").textContent = `Accept candidate ${chosen?.rank}`;
  }
  drawCandidates();
}

function drawCandidates() {
  spots.clearLayers();
  if (search.area) map.shapes(search.area, { className: "searched", interactive: false }).addTo(spots);
  if (given.camera) L.marker(near(map, given.camera), { icon: icon("spot gps", "GPS", 28), interactive: false, keyboard: false }).addTo(spots);
  $("#candidates").replaceChildren(...search.candidates.map((one) => {
    const isChosen = one === chosen, title = `Candidate ${one.rank}: ${one.chance} chance of being within 50 m`;
    const options = { icon: icon(isChosen ? "spot chosen" : "spot", one.rank, 26), title, keyboard: false, zIndexOffset: isChosen ? 900 : 0 };
    L.marker(near(map, one), options).addTo(spots).on("click", () => look(one));
    const label = element("span", {}, isChosen ? `${one.chance} chance` : one.chance);
    const button = element("button", { className: `candidate ${one.verdict}`, title, ariaPressed: isChosen, onclick: () => look(one) }, element("kbd", {}, one.rank), label);
    button.dataset.key = one.rank;
    return button;
  }));
  // The server's template has escaped what the judge wrote.
  $("#findings").innerHTML = search.evidence?.[chosen?.rank - 1] ?? "";
  $$("#findings details").forEach((grid) => (grid.open = true));
  const opinion = $("#findings :is(h3, b)")?.textContent ?? (search.judging ? "The judge is still looking" : "");
  Object.assign($("#opinion"), { hidden: !opinion, disabled: !$("#findings *") });
  $("#opinion span").textContent = opinion;
}

function showSearch(latest) {
  const isNew = latest.id !== search.id, [first] = latest.candidates;
  search = isNew ? latest : { ...latest, candidates: search.candidates };
  const weak = first?.verdict === "no_match" ? "Nothing matches well, so these candidates are weak. The place may lie outside the gallery’s imagery." : "";
  const note = latest.searching ? "Searching…" : latest.problem || weak;
  Object.assign($("#search-note"), { textContent: note, hidden: !note });
  $("#search-note").classList.toggle("busy", latest.searching);
  for (const kind of ["street", "aerial"]) $(`#${kind}`).hidden &&= !search.candidates.some((one) => one[kind]);
  if (isNew && first) {
    map.invalidateSize();
    map.setView([first.lat, first.lon], 16, { animate: false });
    show(map, search.candidates.map((one) => near(map, one)));
  }
  if (isNew) look(first);
  else drawCandidates();
  clearTimeout(watching);
  if (latest.searching || latest.judging) watching = setTimeout(watch, latest.searching ? 500 : 4000);
}

const watch = () => ask(addresses.candidates).then(showSearch, complain);

/** The server reads the position field, and the pin follows. */
async function readPosition(origin) {
  const turn = ++lastAsked, position = fields.position.value.trim(), where = $("#where");
  if (!position) {
    pin.remove();
    return where.replaceChildren();
  }
  const spot = await ask(`${addresses.spot}?${new URLSearchParams({ position })}`).catch((error) => error);
  if (turn !== lastAsked) return;
  where.classList.toggle("outside", spot instanceof Error || spot.outside);
  if (spot instanceof Error) {
    pin.remove();
    return where.replaceChildren(spot.message);
  }
  const candidate = search.candidates.find((one) => isAt(one, spot));
  origin ||= candidate ? `Candidate ${candidate.rank}` : given.camera && isAt(given.camera, spot) ? "The camera’s GPS" : "Placed by you";
  where.textContent = `${origin} · ${spot.usng}${spot.outside ? " · Outside the activation’s area" : ""}`;
  if (map.getZoom() < 10) map.setView([spot.lat, spot.lon], 17, { animate: false });
  pin.setLatLng(near(map, spot)).addTo(map);
  if (!candidate || (candidate !== chosen && !precisionIsOurs)) look(candidate ?? spot);
}

function place(position, precision = "") {
  forgive();
  if (position) fields.position.value = position;
  if (precisionIsOurs || !fields.precision.value) {
    fields.precision.value = precision;
    precisionIsOurs = Boolean(precision);
  }
  readPosition();
}

function placeAt(latLng) {
  pin.setLatLng(latLng).addTo(map);
  place(text({ lat: latLng.lat, lon: latLng.wrap().lng }));
}

async function searchIn(bounds) {
  toggleDrawing(false);
  const body = new FormData();
  body.set("area", bounds.toBBoxString());
  if (await decide($("#draw").value, body)) watch();
}

function toggleDrawing(on) {
  cancelDrawing?.();
  cancelDrawing = on ? drawBox(map, searchIn) : null;
  if ($("#draw")) $("#draw").ariaPressed = on;
}

function submit(event) {
  event.preventDefault();
  if (fields.position.value && !fields.precision.value) fields.precision.focus();
  decide(record.action, new FormData(record));
}

function onKey(event) {
  const { key, target } = event;
  if (key === "Escape") toggleDrawing(false);
  if ($("dialog[open]")) return;
  if (key === "Enter" && !event.repeat && (event.ctrlKey || event.metaKey || target.matches("#record select"))) return submit(event);
  if (key === "Enter" && target === fields.position) {
    event.preventDefault(); // the pin is to be seen before it is submitted
    target.blur();
  } else if (event.shiftKey && key in ARROWS && !isTyping(target) && map.hasLayer(pin)) {
    event.preventDefault();
    event.stopPropagation();
    placeAt(map.unproject(map.project(pin.getLatLng()).add(L.point(ARROWS[key]).multiplyBy(NUDGE))));
  }
}

if (editing) {
  // A candidate is right to within about 50 m, which is a street and not an exact spot.
  $("#accept").onclick = () => place(text(chosen), "Street");
  $("#pin-here").onclick = () => placeAt(map.getCenter());
  if (given.camera) $("#camera").onclick = () => place(text(given.camera));
  if ($("#draw")) {
    $("#draw").onclick = () => toggleDrawing(!cancelDrawing);
    $("#search-view").onclick = () => searchIn(map.getBounds());
  }
  map.on("click", ({ latlng }) => $("#map").classList.contains("drawing") || placeAt(latlng));
  pin.on("dragend", () => placeAt(pin.getLatLng()));
  fields.position.onchange = () => place();
  fields.precision.onchange = () => (precisionIsOurs = false);
  record.onsubmit = submit;
  document.addEventListener("keydown", onKey, { capture: true });
  document.addEventListener("paste", ({ clipboardData, target }) => isTyping(target) || $("dialog[open]") || place(clipboardData.getData("text").trim()));
}

if ($("#redact")) {
  // Both forms say whether the image is graphic, and neither may undo the other.
  fields.graphic.onchange = () => ($("#redact form").elements.graphic.defaultChecked = fields.graphic.checked);
  editBlurs(given.blurs, async (form, regions) => {
    const body = new FormData(form);
    body.set("blurs", JSON.stringify(regions));
    const saved = await decide(form.action, body);
    if (!saved) return false;
    fields.graphic.checked = form.elements.graphic.checked;
    const fresh = `${$("img", form).dataset.src.split("?")[0]}?${saved.version}`;
    $$("img[data-src]").forEach((image) => (image.dataset.src = fresh));
    $$("#photo img[src]").forEach((image) => (image.src = fresh));
    $("#withheld").hidden = !form.elements.withheld.checked;
    return true;
  });
}

const listTags = () => ($("#tags").textContent = $$("[name=tags]:checked").map((tag) => tag.value).join("; ") || "None");
$("#tagging").onchange = listTags;
$("#marks").onclick = () => ($("#marks").ariaPressed = $("#marks").ariaPressed !== "true");
$$(".turn button").forEach((button) => (button.onclick = () => street.turn(+button.value)));
$$(".zoom").forEach((zoom) => (zoom.onclick = () => zoom.classList.toggle("closer")));
listTags();
showSearch(given.search);
if (fields.position.value) readPosition($("#where").dataset.origin);
