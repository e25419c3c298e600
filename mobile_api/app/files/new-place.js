// The form that records a place with its farmer's consent, or selects an existing place by its code.

import { generateCode } from "./codes.js";
import { createCard } from "./components.js";
import {
  _,
  createButton,
  createField,
  createScreen,
  createStorageErrorNote,
  h,
  setChildren,
  validateInputs,
} from "./dom.js";
import { selectPlace } from "./drafts.js";
import { MAX_CODE_LENGTH, normaliseCode, queuePlace } from "./outbox.js";
import { getPlaceUrl } from "./place-links.js";
import { addExternalPlace } from "./places.js";
import { createPositionField } from "./position-field.js";

/** The argument is the code to offer. @type {ScreenRenderer} */
export function renderNewPlaceScreen({ account, argument, signal, backUrl }) {
  const form = createPlaceForm(account, signal, argument, async (place) => {
    await selectPlace(account, place);
    location.replace(getPlaceUrl(place));
  });
  return createScreen(_("New place"), form.content, [form.saveButton], { backUrl });
}

/**
 * @param {Account} account
 * @param {AbortSignal} signal
 * @param {string} initialCode if empty, a random code is offered
 * @param {(place: Place) => unknown} onSave
 */
export function createPlaceForm(account, signal, initialCode, onSave) {
  const errorStatus = h(".stack");
  /** @type {Pick<Draft, "fix">} */
  const capture = {};
  const position = createPositionField(capture, { signal, isPinned: false, place: undefined, onChange() {} });
  const positionStatus = h(".stack", position.content);

  const suggestedCode = generateCode("P");
  const codeInput = h("input", {
    required: true,
    pattern: ".*\\S.*",
    maxLength: MAX_CODE_LENGTH,
    value: initialCode || suggestedCode,
  });
  const existsCheckbox = h("input", { type: "checkbox", onchange: toggleSections });
  const consentCheckbox = h("input", { type: "checkbox", onchange: toggleSections });
  const farmerInput = h("input", { maxLength: 200 });
  const farmerField = createField(_("Farmer's name"), farmerInput);
  const consentSection = createCard(
    _("The farmer's consent"),
    h(
      "p",
      _(
        "Tell the farmer that the campaign keeps the photos, the field's position and their name, and ask if they agree.",
      ),
    ),
    h("label.check", consentCheckbox, _("The farmer agrees to be recorded")),
    farmerField,
  );
  const saveButton = createButton(_("Save"), submitPlace, "primary");

  function toggleSections() {
    positionStatus.hidden = existsCheckbox.checked;
    consentSection.hidden = existsCheckbox.checked;
    farmerField.hidden = !consentCheckbox.checked;
    if (existsCheckbox.checked && codeInput.value === suggestedCode) codeInput.value = "";
  }

  async function savePlace() {
    const code = normaliseCode(codeInput.value);
    position.pin();
    const { fix } = capture;
    const consent = consentCheckbox.checked && {
      farmer: farmerInput.value.trim(),
      consented_at: new Date().toISOString(),
    };
    return existsCheckbox.checked
      ? await addExternalPlace(account, code)
      : await queuePlace(account, { code, latitude: fix?.latitude, longitude: fix?.longitude, ...consent });
  }

  async function submitPlace() {
    if (!validateInputs() || !(existsCheckbox.checked || (await position.validate()))) return;
    saveButton.disabled = true;
    try {
      await onSave(await savePlace());
    } catch {
      setChildren(errorStatus, createStorageErrorNote());
      saveButton.disabled = false;
    }
  }

  toggleSections();
  const content = [
    errorStatus,
    createCard(
      null,
      createField(
        [_("Place code"), h("small", _("Keep this one, or type a name that you will know again."))],
        codeInput,
      ),
      h("label.check", existsCheckbox, _("It was recorded before, under this code")),
    ),
    positionStatus,
    consentSection,
  ];
  return { content, saveButton };
}
