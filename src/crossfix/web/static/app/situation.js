// The dashboard's map. It follows the filters, and refreshes whenever the charts do.
import { icon, makeMap } from "./map.js";
import { $, ask, complain, drawing, element, forgive, setup } from "./page.js";

const FEW = 8; // as many records as a popup lists
const map = makeMap(setup()), layer = L.layerGroup().addTo(map), filters = $("#filters");
const query = (box) => `?${new URLSearchParams([...new FormData(filters), ["box", box]])}`;
let latest = 0, drawn = "";

async function refresh() {
  const turn = ++latest;
  const answer = await ask($("#map").dataset.clusters + query(map.getBounds().toBBoxString())).catch(complain);
  if (turn !== latest || !answer) return;
  forgive();
  if (drawn === (drawn = JSON.stringify(answer))) return;
  layer.clearLayers();
  for (const cluster of answer.clusters) {
    const title = `${cluster.count} record${cluster.count > 1 ? "s" : ""}`;
    L.marker([cluster.lat, cluster.lon], { icon: ring(cluster), title }).addTo(layer)
      .on("click", () => open(cluster))
      .on("keypress", ({ originalEvent }) => originalEvent.key === "Enter" && open(cluster));
  }
}

/** A ring with an arc for each damage level. A single record is a dot. */
function ring({ count, damage }) {
  const radius = count > 1 ? 11 + 2.5 * Math.log10(count) : 4, width = count > 1 ? 6 : 8;
  const edge = radius + width / 2 + 2;
  let before = 0;
  const arcs = damage.map((records, level) => drawing("circle", {
    class: `damage-${level}`, r: radius, pathLength: count, transform: "rotate(-90)", "stroke-width": width,
    "stroke-dasharray": `${records} ${count}`, "stroke-dashoffset": -((before += records) - records),
  }));
  const label = count > 1 ? new Intl.NumberFormat("en", { notation: "compact" }).format(count) : "";
  const parts = [drawing("circle", { class: "disc", r: edge }), ...arcs, drawing("text", { y: 4 }, label)];
  return icon("cluster", drawing("svg", { viewBox: `${-edge} ${-edge} ${2 * edge} ${2 * edge}` }, ...parts), 2 * edge);
}

async function open({ lat, lon, count, box }) {
  if (count > FEW && map.getZoom() < 19) return map.setView([lat, lon], map.getZoom() + 2);
  const response = await fetch($("#map").dataset.cards + query(box)).catch(complain);
  if (!response?.ok || response.redirected) return;
  const cards = element("div", { innerHTML: await response.text() });
  L.popup({ minWidth: 260, maxHeight: 280 }).setLatLng([lat, lon]).setContent(cards).openOn(map);
}

document.addEventListener("click", ({ target }) => {
  const bar = target.closest("[data-filter]"), select = bar && filters.elements[bar.dataset.filter];
  if (!bar) return;
  select.value = select.value === bar.value ? "" : bar.value;
  select.dispatchEvent(new Event("change", { bubbles: true }));
});
filters.addEventListener("change", () => history.replaceState(null, "", `?${new URLSearchParams(new FormData(filters))}`));
document.addEventListener("htmx:afterSwap", refresh);
document.addEventListener("htmx:sendError", refresh); // so that a stale map says so
map.on("moveend", refresh);
refresh();
