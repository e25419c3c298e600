// The screen that corrects a sent observation. Only what the person changed is sent, as an amendment.

import { createCard } from "./components.js";
import { _, createButton, createScreen, createStorageErrorNote, h, navigateTo, setChildren } from "./dom.js";
import { createDraftForm } from "./draft-form.js";
import { fromFormFields, toFormFields } from "./metadata.js";
import { amendRecord } from "./outbox.js";
import { createPositionNote, watchPosition } from "./position.js";
import { getRecordView } from "./records.js";

/** The fields of each group are sent together if any of them has changed. */
const FIELD_GROUPS = [["place", "place_id"], ["sample", "top_cm", "bottom_cm"], ["instrument"], ["soil_state"]];

/** @param {Metadata} metadata @returns {Draft} */
function createDraft({ attributes = {}, ...metadata }) {
  // The server stores the answer to a numeric question as a number.
  const answers = Object.entries(attributes).map(([key, answer]) => [
    key,
    Array.isArray(answer) ? answer : String(answer),
  ]);
  return { files: [], fields: toFormFields(metadata), answers: Object.fromEntries(answers) };
}

/** @param {Draft} initial @param {Draft} edited @returns {Metadata} */
function findChanges(initial, edited) {
  /** @param {string} key */
  const isFieldChanged = (key) => (initial.fields[key] ?? "") !== (edited.fields[key] ?? "");
  const keys = FIELD_GROUPS.filter((group) => group.some(isFieldChanged)).flat();
  const changes = fromFormFields(Object.fromEntries(keys.map((key) => [key, edited.fields[key] ?? ""])));
  const answers = Object.keys({ ...initial.answers, ...edited.answers })
    .filter((key) => String(initial.answers[key] ?? "") !== String(edited.answers[key] ?? ""))
    .map((key) => [key, edited.answers[key]?.length ? edited.answers[key] : null]);
  return answers.length ? { ...changes, attributes: Object.fromEntries(answers) } : changes;
}

/** A checkbox that replaces the position with the phone's. The GPS runs only once it is ticked. @param {AbortSignal} signal */
function createPositionChoice(signal) {
  const note = h(".stack");
  const checkbox = h("input", { type: "checkbox", onchange: showPosition });
  /** @type {PositionWatcher | undefined} */
  let watcher;
  const getFix = () => (checkbox.checked ? watcher?.getFix() : undefined);

  function showPosition() {
    watcher ??= watchPosition(signal, showPosition);
    setChildren(note, checkbox.checked && createPositionNote(getFix(), watcher.isDenied));
    checkbox.setCustomValidity(checkbox.checked && !getFix() ? _("There is no GPS position yet.") : "");
  }

  return { content: createCard(null, h("label.check", checkbox, _("Move it to where I am now")), note), getFix };
}

/** @type {ScreenRenderer} */
export async function renderAmendScreen({ account, argument: id, signal }) {
  const record = await getRecordView(id);
  if (!record) return navigateTo();
  const draft = createDraft(record.metadata);
  const isProfile = record.kind === "profile"; // its horizons have a screen of their own, with the photo
  const form = await createDraftForm({
    account,
    kindName: record.kind,
    draft,
    signal,
    onChange() {},
    omitsKindInputs: isProfile,
  });
  const initialDraft = structuredClone(draft); // with the defaults that the form has set
  const position = createPositionChoice(signal);
  const errorStatus = h(".stack");
  const saveButton = createButton(_("Save"), submitChanges, "primary");

  async function submitChanges() {
    if (!(await form.validate())) return;
    const fix = position.getFix();
    const positionChanges = fix && { latitude: fix.latitude, longitude: fix.longitude, accuracy_m: fix.accuracy_m };
    const changes = { ...findChanges(initialDraft, draft), ...positionChanges };
    saveButton.disabled = true;
    try {
      // An amended scan sets its bag's depths to its own, which are outdated if the bag has been edited.
      const { top_cm, bottom_cm } = fromFormFields(draft.fields);
      const depths = draft.fields.top_cm && { top_cm, bottom_cm };
      if (Object.keys(changes).length) await amendRecord(account, id, { ...depths, ...changes });
      navigateTo(`answer/${id}`);
    } catch {
      setChildren(errorStatus, createStorageErrorNote());
      errorStatus.scrollIntoView();
      saveButton.disabled = false;
    }
  }

  const content = [
    errorStatus,
    h("p", _("A sent photo or scan cannot be changed. If it is the wrong one, withdraw it and record another.")),
    form.content,
    position.content,
  ];
  return createScreen(_("Edit"), content, [saveButton], { backUrl: `#answer/${id}` });
}
