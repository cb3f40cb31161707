// A map that only shows something: an activation's area, or one record.
import { makeMap, pinIcon, show } from "./map.js";
import { $, setup } from "./page.js";

if ($("#map")) {
  const map = makeMap(setup()), { pin } = setup();
  if (pin) {
    show(map, [pin]);
    L.marker(pin, { icon: pinIcon(), interactive: false, keyboard: false }).addTo(map);
  }
}
