// The dialog in which an admin chooses the regions to blur. The server does the blurring.
import { $, $$, element, showError } from "./page.js";
import { decide, fields } from "./record.js";

const STEP = 0.02, SMALLEST = 0.005; // fractions of the picture's side
const MOVES = { ArrowLeft: [-STEP, 0], ArrowRight: [STEP, 0], ArrowUp: [0, -STEP], ArrowDown: [0, STEP] };
const clamp = (value) => Math.max(0, Math.min(1, value));

export class RedactionEditor {
  /** `image` is the server's description of the photo's blurs and marks. */
  constructor(image) {
    this.dialog = $("#redact");
    this.form = $("form", this.dialog);
    this.canvas = $(".canvas", this.dialog);
    this.regions = new Map(); // for each box: left, top, right and bottom, as fractions
    this.isPurged = "purged" in this.dialog.dataset;
    this.image = image;

    $("img", this.canvas).onload = ({ target }) => this.canvas.style.setProperty("--aspect", target.naturalWidth / target.naturalHeight);
    this.canvas.onpointerdown = (event) => this.startBox(event);
    this.canvas.onlostpointercapture = () => (this.canvas.onpointermove = null);
    this.canvas.onkeydown = (event) => this.onKey(event);
    $("#add-blur").onclick = () => setTimeout(() => this.add([0.4, 0.4, 0.6, 0.6]).focus());
    $("#undo-blur").onclick = () => this.remove($$(".blur", this.canvas).at(-1));
    $("[data-open=redact]").addEventListener("click", () => this.reset());
    this.dialog.addEventListener("close", () => this.reset()); // a cancelled tick must not look saved
    this.form.onsubmit = (event) => this.save(event);
  }

  /** Takes the server's latest state as the starting point of the next opening. */
  follow(image) {
    this.image = image;
  }

  reset() {
    const { blurs, withheld, key } = this.image, { elements } = this.form;
    this.regions.forEach((_, box) => box.remove());
    this.regions.clear();
    for (const region of blurs) this.add(region).classList.toggle("permanent", this.isPurged);
    elements.withheld.checked = withheld;
    elements.graphic.checked = fields.graphic.checked;
    elements.seen_redaction.value = key;
  }

  add(region) {
    const box = this.canvas.appendChild(element("div", { className: "blur", tabIndex: 0 }));
    this.place(box, region);
    return box;
  }

  place(box, region) {
    const [left, top, right, bottom] = region.map(clamp);
    this.regions.set(box, [left, top, right, bottom]);
    box.style.inset = [top, 1 - right, 1 - bottom, left].map((edge) => `${100 * edge}%`).join(" ");
  }

  remove(box) {
    if (!this.canChange(box)) return;
    this.regions.delete(box);
    box.remove();
  }

  canChange(box) {
    if (box?.matches(".permanent")) showError(new Error("The purge has made this blur permanent."));
    return Boolean(box?.matches(".blur:not(.permanent)"));
  }

  pointOf({ clientX, clientY }) {
    const { left, top, width, height } = this.canvas.getBoundingClientRect();
    return [(clientX - left) / width, (clientY - top) / height];
  }

  startBox(down) {
    const [x, y] = this.pointOf(down), box = this.add([x, y, x, y]);
    this.canvas.setPointerCapture(down.pointerId);
    this.canvas.onpointermove = (move) => {
      const [toX, toY] = this.pointOf(move);
      this.place(box, [Math.min(x, toX), Math.min(y, toY), Math.max(x, toX), Math.max(y, toY)]);
    };
  }

  onKey(event) {
    const { key, target: box, shiftKey } = event, move = MOVES[key];
    if (key === "Delete") this.remove(box);
    if (!move || !this.canChange(box)) return;
    event.preventDefault();
    // With Shift only the right and bottom edges move, which resizes the box.
    this.place(box, this.regions.get(box).map((edge, side) => (shiftKey && side < 2 ? edge : edge + move[side % 2])));
  }

  save(event) {
    event.preventDefault();
    const isSaved = (region) => this.image.blurs.some((saved) => saved.join() === region.join());
    const isLargeEnough = ([left, top, right, bottom]) => right - left > SMALLEST && bottom - top > SMALLEST;
    const body = new FormData(this.form);
    body.set("blurs", JSON.stringify([...this.regions.values()].filter((region) => isSaved(region) || isLargeEnough(region))));
    decide(this.form.action, body);
  }
}
