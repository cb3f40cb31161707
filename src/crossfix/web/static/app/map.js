// A map that is useful with no base map: graticule, scale, the area, and the gallery's coverage.
import { $, element, getJson, showError, svgElement } from "./page.js";

const CLOSEST = 21;
const STEPS = [-4, -3, -2, -1, 0, 1].flatMap((power) => [1, 2, 5].map((step) => step * 10 ** power));

export function makeMap({ home, outline, coverage, tiles, credit, drawn }) {
  const map = L.map($("#map"), { maxZoom: CLOSEST, minZoom: 1, zoomSnap: 0.5, zoomAnimation: false, attributionControl: false });
  L.control.scale().addTo(map);
  if (home) show(map, [[home[1], home[0]], [home[3], home[2]]]);
  else map.setView([20, 0], 2);
  if (tiles) {
    // Tile servers ask for a referrer. They get the site's name, and no page's.
    L.tileLayer(tiles, { maxZoom: CLOSEST, maxNativeZoom: 19, referrerPolicy: "strict-origin" }).addTo(map);
    if (credit) L.control.attribution({ prefix: element("span", {}, credit).outerHTML }).addTo(map);
  } else if (drawn) {
    L.tileLayer(drawn.tiles, { maxZoom: CLOSEST, tileSize: 512, zoomOffset: -1 }).addTo(map);
    L.control.attribution({ prefix: element("span", {}, drawn.credit).outerHTML }).addTo(map);
  } else {
    addGraticule(map);
  }
  const shapes = (geojson, options) => L.geoJSON(geojson, { coordsToLatLng: ([lon, lat]) => near(map, { lat, lon }), ...options });
  if (outline) getJson(outline).then((area) => shapes(area, { className: "outline", interactive: false }).addTo(map), showError);
  if (coverage) addCoverage(map, coverage, shapes);
  new ResizeObserver(() => map.invalidateSize()).observe(map.getContainer());
  return Object.assign(map, { shapes });
}

export const show = (map, points) => map.fitBounds(points, { padding: [36, 36], maxZoom: 18.5, animate: false });

/** Returns the position on the copy of the world that is in view, which matters at the antimeridian. */
export const near = (map, { lat, lon }) => L.latLng(lat, lon + 360 * Math.round((map.getCenter().lng - lon) / 360));

export const icon = (className, html, size, more = {}) => L.divIcon({ className, html, iconSize: [size, size], ...more });

export function pinIcon() {
  const shape = svgElement("path", { d: "M15 29C9 21 5 17 5 11a10 10 0 0 1 20 0c0 6-4 10-10 18z" });
  const svg = svgElement("svg", { viewBox: "0 0 30 30" }, shape, svgElement("circle", { cx: 15, cy: 11, r: 3, fill: "#fff" }));
  return icon("pin", svg, 34, { iconAnchor: [17, 33] });
}

function addGraticule(map) {
  const layer = L.layerGroup().addTo(map);
  const line = (from, to, labelAt, axis, text) => {
    L.polyline([from, to], { className: "graticule", interactive: false }).addTo(layer).bringToBack();
    const label = L.divIcon({ className: `degrees ${axis}`, html: text, iconSize: null });
    L.marker(labelAt, { icon: label, interactive: false, keyboard: false, zIndexOffset: -5000 }).addTo(layer);
  };
  const draw = () => {
    const view = map.getBounds(), inner = view.pad(-0.06);
    const [west, south, east, north] = view.toBBoxString().split(",").map(Number);
    const step = STEPS.find((degrees) => (degrees / (east - west)) * map.getSize().x > 110) ?? 90;
    const digits = Math.max(0, -Math.floor(Math.log10(step) + 1e-9));
    const name = (degrees, sides) => `${Math.abs(degrees).toFixed(digits)}° ${sides[+(degrees < 0)]}`;
    const clearOfScale = map.containerPointToLatLng([130, 0]).lng;
    layer.clearLayers();
    for (let lon = Math.ceil(west / step) * step; lon < east; lon += step) {
      const text = lon > clearOfScale ? name(L.latLng(0, lon).wrap().lng, "EW") : "";
      line([south, lon], [north, lon], [south, lon], "lon", text);
    }
    for (let lat = Math.ceil(south / step) * step; lat < north; lat += step) {
      line([lat, west], [lat, east], [lat, east], "lat", lat > inner.getSouth() + (north - south) / 20 ? name(lat, "NS") : "");
    }
  };
  map.on("moveend", draw);
  draw();
}

function addCoverage(map, address, shapes) {
  let layer, latest = 0;
  map.createPane("coverage");
  const draw = async () => {
    const request = ++latest, isLost = map.getZoom() === 2 && !layer;
    // If the gallery is missing, the page says so once. The map need not repeat it at every move.
    const cells = await getJson(`${address}?box=${map.getBounds().toBBoxString()}`).catch(() => null);
    if (request !== latest || !cells) return;
    layer?.remove();
    layer = shapes(cells, { pane: "coverage", style: ({ properties }) => ({ className: properties.street ? "coverage" : "coverage from-above" }) });
    layer.bindTooltip(({ feature }) => describe(feature.properties), { sticky: true }).addTo(map);
    if (isLost && cells.features.length) show(map, layer.getBounds());
  };
  map.on("moveend", () => setTimeout(draw));
  setTimeout(draw);
}

function describe(cell) {
  const kinds = ["street", "aerial"].filter((kind) => cell[kind]);
  const newest = (kind) => (cell[`${kind}_newest`] ? `, newest ${cell[`${kind}_newest`]}` : "");
  return element("span", {}, kinds.map((kind) => `${cell[kind]} ${kind}${newest(kind)}`).join(" · "));
}

/** Calls `done` with the bounds of one rectangle that is dragged. Returns a way to cancel. */
export function drawBox(map, done) {
  const container = map.getContainer(), stop = new AbortController(), { signal } = stop;
  let start, box;
  const cancel = () => {
    stop.abort();
    box?.remove();
    map.dragging.enable();
    setTimeout(() => container.classList.remove("drawing")); // after the click that ends the drag
  };
  map.dragging.disable();
  container.classList.add("drawing");
  container.addEventListener("pointerdown", (event) => {
    if (event.target.closest(".leaflet-control")) return;
    start = map.mouseEventToLatLng(event);
    box = L.rectangle([start, start], { className: "searched" }).addTo(map);
    container.setPointerCapture(event.pointerId);
  }, { signal });
  container.addEventListener("pointermove", (event) => box?.setBounds([start, map.mouseEventToLatLng(event)]), { signal });
  container.addEventListener("pointerup", () => {
    if (!box) return;
    cancel();
    done(box.getBounds());
  }, { signal });
  return cancel;
}
