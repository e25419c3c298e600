/** Hides and disables each form field whose `data-shown-when` condition is false, so that it is not submitted. */

/**
 * Return the current values of the field `name`. An input's `data-condition-value` replaces its value.
 * @param {HTMLFormElement} form
 * @param {string} name
 */
function getValues(form, name) {
  const controls = /** @type {NodeListOf<HTMLInputElement>} */ (
    form.querySelectorAll(`[name="${name}"]:not([data-shown-when]:disabled)`)
  );
  return [...controls]
    .filter((control) => control.checked || !["checkbox", "radio"].includes(control.type))
    .map((control) => control.dataset.conditionValue ?? control.value);
}

function updateFields() {
  const selector = ":is(input, select, textarea)[data-shown-when]";
  for (const control of /** @type {NodeListOf<HTMLInputElement>} */ (document.querySelectorAll(selector))) {
    const form = /** @type {HTMLFormElement} */ (control.form);
    /** @type {Record<string, string[]>} */
    const condition = JSON.parse(control.dataset.shownWhen ?? "{}");
    const isShown = Object.entries(condition).some(([name, expected]) =>
      getValues(form, name).some((value) => expected.includes(value)),
    );
    control.disabled = !isShown;
    control.closest(".form-row")?.toggleAttribute("hidden", !isShown);
  }
}

document.addEventListener("change", updateFields);
window.addEventListener("pageshow", updateFields);
updateFields();
