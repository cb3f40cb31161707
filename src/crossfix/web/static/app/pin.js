// The pin: the position field, where the position came from, its precision, and undoing a move.
import { near, pinIcon } from "./map.js";
import { $, clearErrors, getJson, setText, setup } from "./page.js";
import { fields, isEditing, noteChange } from "./record.js";

const { rightWithin, isOwnDraft } = setup();
const SAME_SPOT = 0.5; // metres
const CANDIDATE_PRECISION = "Street"; // a candidate is right to within about 50 m

export const positionText = ({ lat, lon }) => `${lat.toFixed(7)}, ${lon.toFixed(7)}`;
const distance = (from, to) => L.latLng(from.lat, from.lon).distanceTo([to.lat, to.lon]);
const distanceText = (metres) => (metres < 1000 ? `${Math.round(metres)} m` : `${(metres / 1000).toFixed(1)} km`);

export class Pin {
  /** `onRead` is called with the server's description of each position that was not a candidate's. */
  constructor(map, onRead) {
    Object.assign(this, { map, onRead, spot: null, reading: null, undoStack: [], candidates: [], shown: null });
    this.marker = L.marker([0, 0], { icon: pinIcon(), draggable: isEditing, keyboard: false, zIndexOffset: 2000 });
    this.isOwn = isOwnDraft;
    this.isPrecisionAssumed = fields.origin.value === "model" && fields.precision.value === CANDIDATE_PRECISION;
    this.precisionSpot = null; // where the pin stood when a person chose its precision
    this.state = this.snapshot();
    if (!isEditing) return;
    this.marker.on("dragend", () => this.placeAt(this.marker.getLatLng()));
    fields.position.addEventListener("input", () => this.type());
    fields.position.addEventListener("blur", () => this.settle());
    fields.precision.addEventListener("change", () => {
      Object.assign(this, { isPrecisionAssumed: false, precisionSpot: this.spot });
      this.state = this.snapshot();
    });
    $("#undo").onclick = () => this.undo();
  }

  get isPlaced() {
    return Boolean(fields.position.value.trim());
  }

  /** Whether it stands on an accepted candidate that is not among those on the page. */
  get isOnEarlierCandidate() {
    return fields.origin.value === "model" && Boolean(this.spot) && !this.candidateAt(this.spot);
  }

  candidateAt(spot) {
    return this.candidates.find((candidate) => distance(candidate, spot) < SAME_SPOT);
  }

  accept(candidate) {
    this.isVague = candidate.radius_m > 2 * rightWithin; // as words can be: a person must then choose the precision
    this.move(positionText(candidate), "model");
  }

  placeAt(latLng) {
    this.marker.setLatLng(latLng).addTo(this.map);
    this.move(positionText({ lat: latLng.lat, lon: latLng.wrap().lng }), "person");
  }

  /** Puts a position in the field. `origin` is "model", "camera" or "person". */
  move(position, origin) {
    clearErrors();
    fields.position.value = position;
    this.startMove(origin);
    this.read(origin !== "model" && position !== "");
  }

  type() {
    if (this.isTyping) return;
    this.startMove("person");
    this.isTyping = true;
    this.describe();
  }

  startMove(origin) {
    this.undoStack.push(this.state);
    Object.assign(this, { spot: null, error: null, reading: null, isTyping: false, isOwn: true });
    fields.origin.value = origin;
    if (this.isPrecisionAssumed || !fields.precision.value) this.resetPrecision();
    this.changed();
  }

  resetPrecision() {
    this.isPrecisionAssumed = fields.origin.value === "model" && !this.isVague;
    this.precisionSpot = null;
    fields.precision.value = this.isPrecisionAssumed ? CANDIDATE_PRECISION : "";
  }

  undo() {
    if (!this.undoStack.length) return;
    const { position, origin, precision, ...rest } = this.undoStack.pop();
    Object.assign(this, rest, { spot: null });
    [fields.position.value, fields.origin.value, fields.precision.value] = [position, origin, precision];
    this.changed();
    this.read(position !== "");
  }

  snapshot() {
    const { isPrecisionAssumed, precisionSpot, isOwn } = this;
    const [position, origin, precision] = [fields.position.value, fields.origin.value, fields.precision.value];
    return { position, origin, precision, isPrecisionAssumed, precisionSpot, isOwn };
  }

  changed() {
    this.state = this.snapshot();
    $("#undo").hidden = !this.undoStack.length;
    noteChange();
  }

  /** Resolves to the spot once the pin shows what the field says, or to null if it is no position. */
  async settle() {
    await this.reading;
    if (!this.spot) await this.read(true);
    return this.spot;
  }

  /** Has the server read the field, and makes the pin follow. */
  read(shouldLook) {
    const position = fields.position.value.trim(), address = $(".workspace").dataset.spot;
    this.isTyping = false;
    this.state = this.snapshot();
    const answer = position ? getJson(`${address}?${new URLSearchParams({ position })}`) : Promise.resolve(null);
    const reading = answer.catch((error) => error).then((spot) => {
      if (reading !== this.reading) return; // the pin has moved again
      this.error = spot instanceof Error ? spot : null;
      this.spot = this.error ? null : spot;
      if (this.spot) this.arrive(shouldLook);
      else this.marker.remove();
      this.describe();
    });
    return (this.reading = reading);
  }

  arrive(shouldLook) {
    const { map, spot } = this;
    // A precision was chosen for one spot, and says nothing about another.
    if (this.precisionSpot && distance(this.precisionSpot, spot) > rightWithin) {
      this.resetPrecision();
      this.changed();
    }
    if (fields.precision.value && !this.isPrecisionAssumed) this.precisionSpot ??= spot;
    this.state = this.snapshot();
    if (map.getZoom() < 10) map.setView([spot.lat, spot.lon], 17, { animate: false });
    this.marker.setLatLng(near(map, spot)).addTo(map);
    if (shouldLook) this.onRead(this.candidateAt(spot) ?? spot);
  }

  /** Says where the pin came from, and warns if it is not at the candidate that is shown. */
  describe() {
    const { spot, shown } = this, where = $("#where");
    const words = spot ? [this.originText(), spot.usng, spot.outside].filter(Boolean).join(" · ") : this.error?.message;
    where.textContent = words ?? where.dataset.prompt;
    where.classList.toggle("warning", Boolean(this.error || spot?.outside || (isEditing && this.isOnEarlierCandidate)));
    const apart = spot && shown ? distance(spot, shown) : 0;
    setText($("#apart"), apart > rightWithin ? `The pin is ${distanceText(apart)} from candidate ${shown.rank}, which is shown.` : "");
  }

  originText() {
    if (this.isOnEarlierCandidate) return "A candidate of an earlier search";
    if (fields.origin.value === "model") return `Candidate ${this.candidateAt(this.spot).rank}`;
    if (fields.origin.value === "camera") return "The camera’s GPS";
    return this.isOwn ? "Placed by you" : "Placed by a person";
  }
}
