// The screen that records a bag without a scan. With a code as its argument, it edits that bag.

import { generateCode } from "./codes.js";
import { confirmAction, createCard } from "./components.js";
import {
  _,
  createButton,
  createNote,
  createScreen,
  createStorageErrorNote,
  h,
  navigateTo,
  setChildren,
  validateInputs,
} from "./dom.js";
import { isStarted, loadDraft, saveDraft, selectPlace } from "./drafts.js";
import { createBagCodeField, createBoundControls, createDepthFields } from "./form-fields.js";
import { fromFormFields, toFormFields } from "./metadata.js";
import { deleteSample, normaliseCode, queueSample } from "./outbox.js";
import { createPlaceField } from "./place-picker.js";
import { listSamples } from "./place-records.js";
import { getCodeKey } from "./place-rows.js";
import { findPlace, toPlaceFields } from "./places.js";
import { createPositionField } from "./position-field.js";

/** @param {Account} account @param {string} code */
async function findSample(account, code) {
  const codeKey = getCodeKey(normaliseCode(code));
  return (await listSamples(account)).find((sample) => sample.codeKey === codeKey);
}

/** @param {Pick<SampleView, "code" | "top_cm" | "bottom_cm">} sample */
const toSampleFields = ({ code, top_cm, bottom_cm }) => toFormFields({ sample: code, top_cm, bottom_cm });

/** @type {ScreenRenderer} */
export async function renderBagScreen({ account, argument, signal, backUrl }) {
  const sample = await findSample(account, argument);
  // A random code by default, since the server refuses one that another member has used.
  const values = toSampleFields(sample ?? { code: generateCode("B") });
  const controls = createBoundControls(values, () => {});
  const errorStatus = h(".stack", createNote(sample?.problem, "error"));
  const saveButton = createButton(_("Save"), submitSample, "primary");
  const goBack = () => navigateTo(backUrl.slice(1));
  let place = await findPlace(account, sample ?? account.selectedPlace);
  /** @type {Pick<Draft, "fix">} */
  const capture = {};
  const position = sample ? null : createPositionField(capture, { signal, isPinned: false, place, onChange() {} });

  async function confirmNewSample() {
    const question = _("You have already recorded a bag with this code. Replace it?");
    const isDuplicate = await findSample(account, values.sample);
    if (isDuplicate && !(await confirmAction(question, _("Replace"), "danger"))) return false;
    return position?.validate();
  }

  async function submitSample() {
    if (!validateInputs() || !(sample || (await confirmNewSample()))) return;
    saveButton.disabled = true;
    position?.pin();
    const { top_cm, bottom_cm } = fromFormFields(values);
    const { latitude, longitude } = sample ?? capture.fix ?? {};
    try {
      const details = { code: values.sample, ...toPlaceFields(place), top_cm, bottom_cm, latitude, longitude };
      await queueSample(account, details);
      if (!sample) await selectPlace(account, place);
      goBack();
    } catch {
      setChildren(errorStatus, createStorageErrorNote());
      saveButton.disabled = false;
    }
  }

  async function confirmAndDelete() {
    if (!(await confirmAction(_("Delete this for good?"), _("Delete"), "danger"))) return;
    await deleteSample(account, values.sample);
    goBack();
  }

  const placeField = createPlaceField(account, place, (chosenPlace) => {
    place = chosenPlace;
    position?.setPlace(place);
  });
  const codeField = sample
    ? h("h2", _("Bag %(code)s", { code: sample.code }))
    : createBagCodeField(controls, { required: true, pattern: ".*\\S.*" });
  const content = [
    errorStatus,
    !sample && h("p", _("Write the same code on the bag. The lab's results find it by that code.")),
    createCard(null, codeField, createDepthFields(controls)),
    position?.content,
    placeField,
    sample &&
      h(
        ".row",
        createButton(_("Add a scan"), () => startScan(account, sample)),
        createButton(_("Delete"), confirmAndDelete, "danger"),
      ),
  ];
  return createScreen(_("Bag"), content, [saveButton], { backUrl });
}

/** Open the scan form with the bag's code and depths, unless it holds unsaved work. @param {Account} account @param {SampleView} sample */
async function startScan(account, sample) {
  const draft = await loadDraft(account, "spectrum");
  if (!isStarted(draft)) {
    await selectPlace(account, await findPlace(account, sample));
    await saveDraft(account, "spectrum", { ...draft, fields: { ...draft.fields, ...toSampleFields(sample) } });
  }
  navigateTo("capture/spectrum");
}
