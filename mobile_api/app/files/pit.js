// The screen that corrects a saved profile's tape marks and horizons, as an amendment.

import { fetchImage } from "./api.js";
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
import { amendRecord } from "./outbox.js";
import { confirmTapeMarks, createPit, createPitEditor, getPitMetadata } from "./pit-editor.js";
import { getRecordView } from "./records.js";

/** @param {Account} account @param {RecordView} record */
async function loadPhoto(account, { item, preview, observation }) {
  if (preview) return item?.files[0]?.blob ?? preview;
  const url = observation?.files[0]?.picture_url;
  return url ? await fetchImage(account, new URL(url).pathname) : null;
}

/** @type {ScreenRenderer} */
export async function renderPitScreen({ account, argument: id }) {
  const record = await getRecordView(id);
  if (record?.kind !== "profile") return navigateTo();
  const { item, observation, metadata } = record;
  const hasFile = Boolean((item ?? observation)?.files.length);
  const photo = await loadPhoto(account, record);
  const predicted = observation?.prediction?.horizons;
  const proposal = predicted?.length ? predicted : undefined;
  const pit = createPit(metadata);
  if (proposal && pit.depthCm && !pit.marks) {
    // The server measures `depth_cm` from the predicted surface to the predicted floor.
    pit.marks = [
      [proposal[0].top, 0],
      [proposal[proposal.length - 1].bottom, pit.depthCm],
    ];
  }
  const initialMarks = JSON.stringify(pit.marks);
  const status = h(".stack");
  const saveButton = createButton(_("Save"), submitPit, "primary");

  /** @param {Child} note */
  function showError(note) {
    setChildren(status, note);
    status.scrollIntoView();
  }

  async function submitPit() {
    if (!validateInputs()) return;
    const { tape_marks, depth_cm, ...description } = getPitMetadata(pit);
    if (!hasFile && !description.horizons && !description.soil_class) {
      return showError(createNote(_("Without a photo, a pit needs a horizon or the name of its soil."), "error"));
    }
    const isScaleChanged = !pit.marks || JSON.stringify(pit.marks) !== initialMarks;
    const changes = isScaleChanged ? { ...description, tape_marks, depth_cm } : description;
    if (!(await confirmTapeMarks(changes))) return;
    saveButton.disabled = true;
    try {
      await amendRecord(account, id, changes);
      navigateTo(`answer/${id}`);
    } catch {
      showError(createStorageErrorNote());
      saveButton.disabled = false;
    }
  }

  const content = [
    status,
    hasFile && !photo && createNote(_("The photo is not on this phone. You can still type the depths."), "warning"),
    createPitEditor(pit, { campaign: account.campaign, photo, hasFile, proposal, onChange() {} }),
  ];
  return createScreen(_("Horizons"), content, [saveButton], { backUrl: `#answer/${id}` });
}
