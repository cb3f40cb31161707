// The three pictures of the workspace, and the marks on spots that match.
import { $, element, svgElement } from "./page.js";

const WIDTH = 640, HEIGHT = 480;
const COMPASS = ["N", "NE", "E", "SE", "S", "SW", "W", "NW"];
const radians = (degrees) => (degrees * Math.PI) / 180;

/** Draws marks whose x and y are fractions of a picture of this width and height. */
function drawMarks(figure, width, height, marks) {
  const scale = 620 / Math.max(width, height), svg = $(".marks", figure);
  svg.setAttribute("viewBox", `0 0 ${width * scale} ${height * scale}`);
  svg.replaceChildren(...marks.map(({ x, y, colour, shape }) =>
    svgElement("path", { d: `M${x * width * scale} ${y * height * scale}${shape}`, stroke: colour })));
}

function caption(figure, image, absent) {
  const credit = image?.link ? element("a", { href: image.link, rel: "noreferrer", target: "_blank" }, image.credit) : image?.credit;
  $(".credit", figure).replaceChildren(credit ?? "");
  const title = $("figcaption b", figure);
  title.dataset.usual ??= title.textContent;
  title.textContent = image?.label ?? title.dataset.usual;
  if (image) figure.hidden = false; // it takes no room until the gallery has such an image
  Object.assign($(".cover", figure), { textContent: absent, hidden: Boolean(image) });
}

export function markPhoto(marks) {
  const image = $("#photo img");
  if (!image) return;
  image.onload = () => markPhoto(marks);
  const placed = marks.map((mark) => ({ ...mark, x: mark.photo[0], y: mark.photo[1] }));
  if (image.naturalWidth) drawMarks($("#photo"), image.naturalWidth, image.naturalHeight, placed);
}

export function showAerial(image) {
  caption($("#aerial"), image, "No aerial view here");
  Object.assign($("#aerial img"), image ? { src: image.url, hidden: false } : { hidden: true });
}

/** A flat street image, or a panorama that turns. `onTurn` gets the bearing, where it is known. */
export class StreetView {
  constructor(fov, onTurn) {
    Object.assign(this, { onTurn, figure: $("#street"), canvas: $("#street canvas") });
    this.focal = WIDTH / 2 / Math.tan(radians(fov) / 2);
    this.canvas.addEventListener("pointerdown", (event) => this.canvas.setPointerCapture(event.pointerId));
    this.canvas.addEventListener("pointermove", ({ buttons, movementX }) => buttons && this.turn((-movementX * fov) / this.canvas.clientWidth));
  }

  async show(image, yaw = 0, marks = []) {
    const picture = (this.picture = new Image());
    Object.assign(this, { image, yaw, matchedAt: yaw, marks, pixels: null });
    caption(this.figure, image, "No street view here");
    $(".turn", this.figure).hidden = !image?.panorama;
    this.canvas.classList.toggle("panorama", Boolean(image?.panorama));
    this.canvas.width = WIDTH; // clears it, so that one place never stands under another's name
    drawMarks(this.figure, 1, 1, []);
    this.face(image?.panorama ? null : image?.heading);
    if (!image) return;
    picture.src = image.url;
    const isLoaded = await picture.decode().then(() => true, () => false);
    if (picture !== this.picture) return;
    if (!isLoaded) return caption(this.figure, null, "The street view could not be loaded");
    const { width, height } = picture;
    const canvas = Object.assign(image.panorama ? element("canvas") : this.canvas, { width, height });
    canvas.getContext("2d").drawImage(picture, 0, 0);
    if (!image.panorama) return drawMarks(this.figure, width, height, marks.map((mark) => ({ ...mark, x: mark.street[0], y: mark.street[1] })));
    this.pixels = canvas.getContext("2d").getImageData(0, 0, width, height);
    this.turn(0);
  }

  turn(degrees) {
    if (!this.pixels) return;
    this.yaw = (((this.yaw + degrees) % 360) + 360) % 360;
    this.face(this.image.heading === null ? null : this.image.heading + this.yaw);
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => this.pixels && this.project());
  }

  face(bearing) {
    const known = bearing ?? null;
    $(".bearing", this.figure).textContent = known === null ? "" : `${Math.round(known) % 360}° ${COMPASS[Math.round(known / 45) % 8]}`;
    this.onTurn(known);
  }

  /** Renders the view with the server's camera, so that its marks fit. A cut panorama gives a lower one. */
  project() {
    const { width, height, data } = this.pixels, { focal } = this;
    const reach = (Math.PI * (height + 1)) / width, isCut = reach < 0.475 * Math.PI;
    const rows = isCut ? Math.min(HEIGHT, Math.floor(2 * focal * Math.tan(reach))) : HEIGHT;
    const rowsPerRadian = isCut ? width / (2 * Math.PI) : height / Math.PI;
    const view = new ImageData(WIDTH, rows), out = view.data;
    for (let column = 0; column < WIDTH; column++) {
      const right = column - (WIDTH - 1) / 2, away = Math.hypot(right, focal);
      const x = ((Math.atan2(right, focal) / (2 * Math.PI) + 1.5 + this.yaw / 360) * width - 0.5) % width;
      const x0 = Math.floor(x), fx = x - x0, across = x0 + 1 < width ? 4 : -4 * x0;
      for (let row = 0; row < rows; row++) {
        const y = Math.max(0, Math.min(height - 1.001, height / 2 + Math.atan((row - (rows - 1) / 2) / away) * rowsPerRadian - 0.5));
        const y0 = Math.floor(y), fy = y - y0, from = 4 * (y0 * width + x0), to = 4 * (row * WIDTH + column);
        for (let channel = 0; channel < 3; channel++) {
          const top = from + channel, low = top + 4 * width;
          out[to + channel] = (1 - fy) * ((1 - fx) * data[top] + fx * data[top + across]) + fy * ((1 - fx) * data[low] + fx * data[low + across]);
        }
        out[to + 3] = 255;
      }
    }
    Object.assign(this.canvas, { width: WIDTH, height: rows }).getContext("2d").putImageData(view, 0, 0);
    drawMarks(this.figure, WIDTH, rows, this.marks.flatMap((mark) => {
      const before = Math.atan2((mark.street[0] - 0.5) * WIDTH, focal), after = before + radians(this.matchedAt - this.yaw);
      const x = 0.5 + (focal * Math.tan(after)) / WIDTH, y = 0.5 + ((mark.street[1] - 0.5) * Math.cos(before)) / Math.cos(after);
      return Math.cos(after) > 0 && x > 0 && x < 1 ? [{ ...mark, x, y }] : [];
    }));
  }
}
