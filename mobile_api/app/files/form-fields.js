// Form controls that are bound to a record of strings, and the fields of a bag.

import { _, createField, createNote, createOption, h, setChildren } from "./dom.js";
import { MAX_CODE_LENGTH } from "./outbox.js";
import { createScannerField } from "./scanner.js";

/** @param {Record<string, string>} values @param {() => void} onChange @returns {BoundControls} */
export function createBoundControls(values, onChange) {
  /** @param {HTMLInputElement | HTMLSelectElement} control @param {string} key */
  function bindControl(control, key) {
    control.oninput = () => {
      values[key] = control.value.trim();
      onChange();
    };
  }
  return {
    createInput(key, properties) {
      const input = h("input", { step: "any", ...properties, value: values[key] ?? "" });
      bindControl(input, key);
      return input;
    },
    createSelect(key, options) {
      const select = h(
        "select",
        options.map(([value, text]) => createOption(value, text, values[key])),
      );
      values[key] = select.value;
      bindControl(select, key);
      return select;
    },
  };
}

/** @param {BoundControls} controls @param {ElementProperties<HTMLInputElement>} [properties] */
export function createBagCodeField({ createInput }, properties) {
  const input = createInput("sample", { maxLength: MAX_CODE_LENGTH, autocapitalize: "characters", ...properties });
  return createScannerField(_("Bag code"), input);
}

/** Return the inputs of `top_cm` and `bottom_cm`, which are invalid unless in order. @param {BoundControls} controls */
export function createDepthFields({ createInput }) {
  const properties = { type: "number", inputMode: "decimal", min: "0", max: "5000" };
  const topInput = createInput("top_cm", properties);
  const bottomInput = createInput("bottom_cm", properties);
  const errorStatus = h(".stack");

  function checkOrder() {
    const isReversed = bottomInput.valueAsNumber <= topInput.valueAsNumber;
    const message = isReversed ? _("The second depth must be greater than the first, as in 10 to 30 cm.") : "";
    bottomInput.setCustomValidity(message);
    topInput.required = bottomInput.value !== "";
    bottomInput.required = topInput.value !== "";
    if (!isReversed) setChildren(errorStatus);
  }

  /** Show a note instead of the browser's tooltip, which soon disappears. @param {Event} event */
  function showError(event) {
    if (!bottomInput.validity.customError) return;
    event.preventDefault();
    setChildren(errorStatus, createNote(bottomInput.validationMessage, "error"));
    errorStatus.scrollIntoView({ block: "nearest" });
    bottomInput.focus();
  }

  for (const input of [topInput, bottomInput]) input.addEventListener("input", checkOrder);
  bottomInput.oninvalid = showError;
  checkOrder();
  const inputs = h(".row", createField(_("From (cm)"), topInput), createField(_("To (cm)"), bottomInput));
  return [inputs, errorStatus];
}
