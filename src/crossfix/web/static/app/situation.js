// The dashboard's map. It follows the filters, and refreshes whenever the charts do.
import { icon, makeMap } from "./map.js";
import { $, element, getHtml, getJson, keepRevealed, setup, showError, svgElement } from "./page.js";

const FEW = 8; // a click on a larger cluster zooms in, until the map is as close as it gets
const map = makeMap(setup()), layer = L.layerGroup().addTo(map), filters = $("#filters");
const query = (more) => `?${new URLSearchParams([...new FormData(filters), ...Object.entries(more)])}`;
const cards = element("div"), popup = L.popup({ minWidth: 260, maxHeight: 280 }).setContent(cards);
let refreshes = 0, drawn = "", listed = null, listedHtml = "";

async function refreshClusters() {
  const request = ++refreshes, box = map.getBounds().toBBoxString();
  const answer = await getJson($("#map").dataset.clusters + query({ box })).catch(showError);
  if (request !== refreshes || !answer || drawn === JSON.stringify(answer)) return;
  drawn = JSON.stringify(answer);
  layer.clearLayers();
  for (const cluster of answer.clusters) {
    const title = `${cluster.count} record${cluster.count > 1 ? "s" : ""}`;
    L.marker([cluster.lat, cluster.lon], { icon: ring(cluster), title }).addTo(layer)
      .on("click", () => open(cluster))
      .on("keypress", ({ originalEvent }) => originalEvent.key === "Enter" && open(cluster));
  }
}

/** Draws a ring with an arc for each damage level. A single record is a dot. */
function ring({ count, damage }) {
  const radius = count > 1 ? 11 + 2.5 * Math.log10(count) : 4, width = count > 1 ? 6 : 8;
  const edge = radius + width / 2 + 2;
  let before = 0;
  const arcs = damage.map((records, level) => {
    const offset = before;
    before += records;
    return svgElement("circle", {
      class: `damage-${level}`, r: radius, pathLength: count, transform: "rotate(-90)", "stroke-width": width,
      "stroke-dasharray": `${records} ${count}`, "stroke-dashoffset": -offset,
    });
  });
  const label = count > 1 ? new Intl.NumberFormat("en", { notation: "compact" }).format(count) : "";
  const parts = [svgElement("circle", { class: "disc", r: edge }), ...arcs, svgElement("text", { y: 4 }, label)];
  return icon("cluster", svgElement("svg", { viewBox: `${-edge} ${-edge} ${2 * edge} ${2 * edge}` }, ...parts), 2 * edge);
}

async function open({ lat, lon, count, box }) {
  if (count > FEW && map.getZoom() < 19) return map.setView([lat, lon], map.getZoom() + 2);
  if (await listCards({ box, start: 0 })) popup.setLatLng([lat, lon]).openOn(map).update();
}

/** Fills the popup with one page of a cluster's records, and returns whether it did. */
async function listCards(page) {
  listed = page;
  const html = await getHtml($("#map").dataset.cards + query(page)).catch(showError);
  if (page !== listed || !html) return false;
  if (html !== listedHtml) cards.innerHTML = listedHtml = html; // the server's template has escaped it
  keepRevealed();
  return true;
}

cards.addEventListener("click", async ({ target }) => {
  if (!target.dataset.start || !(await listCards({ ...listed, start: target.dataset.start }))) return;
  popup.update();
  cards.parentElement.scrollTop = 0;
});
document.addEventListener("click", ({ target }) => {
  const bar = target.closest("[data-filter]");
  if (!bar) return;
  const select = filters.elements[bar.dataset.filter];
  select.value = select.value === bar.value ? "" : bar.value;
  select.dispatchEvent(new Event("change", { bubbles: true }));
});
filters.addEventListener("change", () => history.replaceState(null, "", query({})));
document.addEventListener("htmx:afterSwap", () => {
  refreshClusters();
  if (popup.isOpen()) listCards(listed); // an image in it may have been hidden
});
map.on("moveend", refreshClusters);
refreshClusters();
