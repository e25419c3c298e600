// Unsaved observations. A draft is stored on every change, because a low-memory phone kills the app behind the camera.

import { fromFormFields, toFormFields } from "./metadata.js";
import { createAmendment, removeRecord, writeOutbox } from "./outbox.js";
import { findPlace, toPlaceFields } from "./places.js";
import { getSetting, patchRow, setSetting } from "./store.js";

/** Fields that carry over to the next observation of the same kind. */
const STICKY_FIELDS = ["instrument", "soil_state"];

/** @param {Account} account @param {KindName} kind @returns {`draft/${string}`} */
const getDraftKey = (account, kind) => `draft/${account.key}/${kind}`;

/** @template T @param {Record<string, T>} values */
const omitEmpty = (values) => Object.fromEntries(Object.entries(values).filter(([, value]) => value !== ""));

/** Return whether `draft` holds work that would be lost with it. @param {Draft} draft */
export const isStarted = ({ files, fields, corrects }) => Boolean(files.length || fields.horizons || corrects);

/**
 * A started draft keeps its own place. Any other draft gets the account's selected place.
 * @param {Account} account
 * @param {KindName} kind
 * @returns {Promise<Draft>}
 */
export async function loadDraft(account, kind) {
  const draft = (await getSetting(getDraftKey(account, kind))) ?? { files: [], fields: {}, answers: {} };
  const place = await findPlace(account, isStarted(draft) ? draft.fields : account.selectedPlace);
  return { ...draft, fields: { ...draft.fields, ...toPlaceFields(place) } };
}

/** @param {Account} account @param {KindName} kind @param {Draft} draft */
export const saveDraft = (account, kind, draft) => setSetting(getDraftKey(account, kind), draft);

/** Make `place` the default for the next observation of every kind. @param {Account} account @param {Place} [place] */
export const selectPlace = (account, place) =>
  patchRow("accounts", account.key, { selectedPlace: toPlaceFields(place) });

/** @param {Draft} draft @returns {Draft} */
function createNextDraft({ fields }) {
  const stickyEntries = Object.entries(fields).filter(([name]) => STICKY_FIELDS.includes(name));
  return { files: [], fields: Object.fromEntries(stickyEntries), answers: {} };
}

/** @param {Account} account @param {KindName} kind @param {Draft} draft */
export const discardDraft = (account, kind, draft) => saveDraft(account, kind, createNextDraft(draft));

/**
 * Move a draft to the outbox, replacing the observation that it corrects, if any. Return the new id.
 * @param {Account} account
 * @param {KindName} kind
 * @param {Draft} draft
 */
export async function queueDraft(account, kind, draft) {
  const id = crypto.randomUUID();
  const { fix, takenAt = Date.now() } = draft;
  const fields = {
    id,
    kind,
    ...(fix && { latitude: fix.latitude, longitude: fix.longitude, accuracy_m: fix.accuracy_m }),
    observed_at: formatLocalIsoTime(takenAt),
    ...omitEmpty(draft.fields),
    attributes: JSON.stringify(omitEmpty(draft.answers)),
  };
  const files = draft.files.map((file, index) => {
    const safeName = file.title.replace(/[^\w.]+/g, "_").slice(-80);
    return { ...file, name: `${index}-${safeName}` };
  });
  await writeOutbox(async (stores) => {
    const { outbox, records, settings } = stores;
    const replacesSent = draft.corrects && (await removeRecord(stores, account, draft.corrects.id));
    outbox.add({ account: account.key, fields, files, draft: { ...draft, files: [] }, isAttempted: false });
    if (replacesSent && draft.fields.sample) {
      // A bag keeps the depths and the place of its first scan, even a withdrawn one. Only an amendment replaces them.
      const { top_cm = null, bottom_cm = null } = fromFormFields(draft.fields);
      outbox.add(createAmendment(account, id, { top_cm, bottom_cm }));
    }
    records.add({ id, kind, account: account.key, time: takenAt, preview: files[0]?.preview });
    settings.put(createNextDraft(draft), getDraftKey(account, kind));
  });
  return id;
}

/**
 * Copy an upload into the draft of its kind, with its queued amendments. It stays in the outbox until the draft is saved.
 * @param {Account} account
 * @param {ObservationItem} item
 * @param {Metadata} [metadata] the record's effective metadata
 */
export function reopenItem(account, { draft, files, fields }, metadata = {}) {
  const { latitude, longitude, accuracy_m, attributes, ...editable } = metadata;
  const practiceFields = fields.is_practice ? { is_practice: "true" } : undefined;
  return saveDraft(account, fields.kind, {
    ...draft,
    fields: { ...draft.fields, ...toFormFields(editable), ...practiceFields },
    files,
    corrects: { id: fields.id },
  });
}

/** Format as ISO 8601 with the phone's UTC offset. @param {number} timestamp */
function formatLocalIsoTime(timestamp) {
  const offsetMs = -new Date(timestamp).getTimezoneOffset() * 60_000;
  const localTime = new Date(timestamp + offsetMs).toISOString().slice(0, 19);
  const offset = new Date(Math.abs(offsetMs)).toISOString().slice(11, 16);
  return `${localTime}${offsetMs < 0 ? "-" : "+"}${offset}`;
}
