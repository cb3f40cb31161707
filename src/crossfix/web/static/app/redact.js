// Choosing the regions to blur. The server does the blurring.
import { $, $$, element } from "./page.js";

const STEP = 0.02, LEAST = 0.005;
const clamp = (value) => Math.max(0, Math.min(1, value));

/** `save` gets the form and the regions, as fractions: left, top, right and bottom. */
export function editBlurs(saved, save) {
  const dialog = $("#redact"), canvas = $(".canvas", dialog), boxes = new Map();
  const place = (box, edges) => {
    const [left, top, right, bottom] = edges.map(clamp);
    boxes.set(box, [left, top, right, bottom]);
    box.style.inset = [top, 1 - right, 1 - bottom, left].map((edge) => `${100 * edge}%`).join(" ");
    return box;
  };
  const add = (edges) => canvas.appendChild(place(element("div", { className: "blur", tabIndex: 0 }), edges));
  const remove = (box) => boxes.delete(box) && box.remove();
  const at = ({ clientX, clientY }) => {
    const { left, top, width, height } = canvas.getBoundingClientRect();
    return [(clientX - left) / width, (clientY - top) / height];
  };
  const reset = () => {
    $$(".blur", canvas).forEach(remove);
    saved.forEach(add);
    $("form", dialog).reset(); // a tick that was cancelled must not look saved
  };

  $("img", canvas).onload = ({ target }) => canvas.style.setProperty("--aspect", target.naturalWidth / target.naturalHeight);
  canvas.onpointerdown = (down) => {
    const [x, y] = at(down), box = add([x, y, x, y]);
    canvas.setPointerCapture(down.pointerId);
    canvas.onpointermove = (move) => {
      const [toX, toY] = at(move);
      place(box, [Math.min(x, toX), Math.min(y, toY), Math.max(x, toX), Math.max(y, toY)]);
    };
  };
  canvas.onlostpointercapture = () => (canvas.onpointermove = null);
  canvas.onkeydown = (event) => {
    const move = { ArrowLeft: [-STEP, 0], ArrowRight: [STEP, 0], ArrowUp: [0, -STEP], ArrowDown: [0, STEP] }[event.key];
    if (event.key === "Delete") remove(event.target);
    if (!move) return;
    event.preventDefault();
    place(event.target, boxes.get(event.target).map((edge, side) => edge + (side > 1 || !event.shiftKey ? move[side % 2] : 0)));
  };
  $("#add-blur").onclick = () => setTimeout(() => add([0.4, 0.4, 0.6, 0.6]).focus());
  $("#undo-blur").onclick = () => remove($$(".blur", canvas).at(-1));
  $("form", dialog).onsubmit = async (event) => {
    event.preventDefault();
    const regions = [...boxes.values()].filter(([left, top, right, bottom]) => right - left > LEAST && bottom - top > LEAST);
    if (!(await save(event.target, regions))) return;
    saved = regions;
    $$("[type=checkbox]", dialog).forEach((tick) => (tick.defaultChecked = tick.checked));
    dialog.close();
  };
  dialog.addEventListener("close", reset);
  reset();
}
