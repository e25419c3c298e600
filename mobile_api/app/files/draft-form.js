// The place, the kind's inputs and the questions of a draft. Capturing and editing share this form.

import { createCard } from "./components.js";
import { validateInputs } from "./dom.js";
import { createBoundControls } from "./form-fields.js";
import { KINDS } from "./kinds.js";
import { createPlaceField } from "./place-picker.js";
import { findPlace, toPlaceFields } from "./places.js";
import { renderQuestions } from "./questions.js";

/** @param {DraftFormOptions} options */
export async function createDraftForm({ account, kindName, draft, signal, onChange, onPlaceChange, omitsKindInputs }) {
  const kind = KINDS[kindName];
  /** @type {((files: DraftFile[]) => void)[]} */
  const fileListeners = [];
  /** @type {DraftControls} */
  const controls = {
    ...createBoundControls(draft.fields, onChange),
    draft,
    signal,
    onChange,
    watchFiles(listener) {
      fileListeners.push(listener);
      listener(draft.files);
    },
  };
  const uncachedPlace = draft.fields.place ? { code: draft.fields.place } : undefined;
  const initialPlace = (await findPlace(account, draft.fields)) ?? uncachedPlace;
  const placeField = createPlaceField(account, initialPlace, (place) => {
    Object.assign(draft.fields, toPlaceFields(place));
    onPlaceChange?.(place);
    onChange();
  });
  const questions = renderQuestions(account.campaign.questions, kindName, draft.answers, onChange);
  return {
    content: [
      placeField,
      !omitsKindInputs && kind.renderInputs(controls, account.campaign),
      questions.length > 0 && createCard(null, questions),
    ],
    /** Call after adding or removing a file. */
    notifyFiles() {
      for (const listener of fileListeners) listener(draft.files);
    },
    /** Show the first error, if any, and resolve to whether the draft may be saved. */
    validate: async () => validateInputs() && (omitsKindInputs || (await kind.validate?.(draft)) !== false),
  };
}
