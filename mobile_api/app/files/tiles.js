// The links that start an observation of each kind, or a bag.

import { _, h } from "./dom.js";
import { createIcon } from "./icons.js";
import { KINDS } from "./kinds.js";

/** @param {() => Promise<unknown>} [prepare] awaited before a link is followed */
export function renderTiles(prepare) {
  /** @param {string} href @param {IconName} icon @param {string} title */
  function createTile(href, icon, title) {
    const tile = h("a.tile", { href }, createIcon(icon), h("span", title));
    tile.onclick = async (event) => {
      event.preventDefault();
      await prepare?.();
      location.assign(href);
    };
    return tile;
  }

  const kindTiles = Object.entries(KINDS).map(([name, { icon, title }]) => createTile(`#capture/${name}`, icon, title));
  return h(".tiles", kindTiles, createTile("#bag", "bag", _("Bag")));
}
