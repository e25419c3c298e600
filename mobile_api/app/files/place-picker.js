// Chooses or creates a place in a dialog, so that the form behind it keeps its state.

import { createRow, createSheet } from "./components.js";
import { _, createButton, h, setChildren } from "./dom.js";
import { createPlaceForm } from "./new-place.js";
import { createPlaceList } from "./place-list.js";

/**
 * `onChoose` is not called if the user cancels.
 * @param {Account} account
 * @param {(place: Place | undefined) => unknown} onChoose
 */
export async function openPlacePicker(account, onChoose) {
  const sheet = createSheet();
  const list = await createPlaceList(account, sheet.signal, (place) => () => choosePlace(place));

  /** @param {Place} [place] */
  function choosePlace(place) {
    sheet.close();
    onChoose(place);
  }

  function showPlaceForm() {
    const form = createPlaceForm(account, sheet.signal, list.getQuery(), choosePlace);
    sheet.show(_("New place"), form.content, [form.saveButton]);
  }

  const buttons = [
    createButton(_("No place"), () => choosePlace()),
    createButton(_("New place"), showPlaceForm, "primary"),
  ];
  sheet.show(_("Choose a place"), list.content, buttons);
}

/**
 * Return a row that shows the chosen place, and opens the picker.
 * @param {Account} account
 * @param {Place | undefined} initialPlace
 * @param {(place: Place | undefined) => void} onChange
 */
export function createPlaceField(account, initialPlace, onChange) {
  const container = h(".list");

  /** @param {Place | undefined} place */
  function showPlace(place) {
    const content = place
      ? { title: place.code, lines: [_("Tap to change the place")] }
      : { title: _("Choose a place"), lines: [_("You can leave this out")] };
    setChildren(
      container,
      createRow(() => openPlacePicker(account, handleChoice), { icon: "place", ...content }),
    );
  }

  /** @param {Place | undefined} place */
  function handleChoice(place) {
    showPlace(place);
    container.querySelector("button")?.focus();
    onChange(place);
  }

  showPlace(initialPlace);
  return container;
}
