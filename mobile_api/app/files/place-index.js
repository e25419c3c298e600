// The Places tab.

import { createNavigation } from "./components.js";
import { _, createButton, createScreen } from "./dom.js";
import { createIcon } from "./icons.js";
import { getPlaceUrl } from "./place-links.js";
import { createPlaceList } from "./place-list.js";

/** @type {ScreenRenderer} */
export async function renderPlaceIndexScreen({ account, signal }) {
  const list = await createPlaceList(account, signal, getPlaceUrl);
  const openPlaceForm = () => location.assign(`#new-place/${encodeURIComponent(list.getQuery())}`);
  const content = [createButton([createIcon("plus"), _("New place")], openPlaceForm, "primary"), list.content];
  return createScreen(_("Places"), content, [], { backUrl: null, navigation: createNavigation("#places") });
}
