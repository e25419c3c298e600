// The screen that edits a draft: its files and position, above the form of draft-form.js.

import { confirmAction, createThumbnail } from "./components.js";
import {
  _,
  createButton,
  createIconButton,
  createImage,
  createNote,
  createScreen,
  createStorageErrorNote,
  h,
  navigateTo,
  setChildren,
} from "./dom.js";
import { createDraftForm } from "./draft-form.js";
import { discardDraft, isStarted, loadDraft, queueDraft, saveDraft, selectPlace } from "./drafts.js";
import { formatTime } from "./format.js";
import { createIcon } from "./icons.js";
import { isKindName, KINDS } from "./kinds.js";
import { copyFile, preparePhoto } from "./photos.js";
import { findPlace } from "./places.js";
import { createPositionField } from "./position-field.js";
import { getSetting } from "./store.js";

const DEFECT_MESSAGES = {
  dark: _("This photo is dark. Remove it, and take another in better light."),
  blurred: _("This photo is blurred. Remove it, hold still, and take another."),
};

/** The argument is `KIND`, or `KIND/camera` to open the camera at once. @type {ScreenRenderer} */
export async function renderCaptureScreen({ account, argument, signal, backUrl, rerender }) {
  const [name, action] = argument.split("/");
  if (!isKindName(name)) return navigateTo();
  const kindName = name;
  const kind = KINDS[kindName];
  const draft = await loadDraft(account, kindName);
  const fileList = h(".stack");
  const errorStatus = h(".stack");
  const showStorageError = () => setChildren(errorStatus, createStorageErrorNote());
  const fileInput = createFileInput(kind, addFiles);
  const addButton = createButton([createIcon(kind.isPhoto ? "camera" : "plus"), kind.addFileText], () =>
    fileInput.click(),
  );
  const saveButton = createButton(_("Save"), submitDraft);
  let isPreparingFiles = false;
  let isClosing = false;

  const position = createPositionField(draft, {
    signal,
    isPinned: draft.files.length > 0 || Boolean(draft.corrects),
    place: await findPlace(account, draft.fields),
    onChange: persistDraft,
  });
  const form = await createDraftForm({ account, kindName, draft, signal, onChange: persistDraft, onPlaceChange });

  async function persistDraft() {
    if (isClosing) return; // a fix that arrives meanwhile must not store the draft again
    updateButtons();
    await saveDraft(account, kindName, draft).catch(showStorageError);
  }

  /** @param {Place | undefined} place */
  function onPlaceChange(place) {
    position.setPlace(place);
    if (!draft.corrects) selectPlace(account, place).catch(showStorageError);
  }

  function updateButtons() {
    const isComplete = draft.files.length > 0 || Boolean(kind.isCompleteWithoutFile?.(draft));
    addButton.disabled = isPreparingFiles || draft.files.length >= kind.maxFileCount;
    addButton.classList.toggle("primary", !isComplete);
    saveButton.disabled = isPreparingFiles || !isComplete;
    saveButton.classList.toggle("primary", isComplete);
  }

  function showFiles() {
    const files = draft.files.map((file) => renderFile(kind, file, removeFile));
    setChildren(fileList, files.length ? files : renderGuidance(kind));
    updateButtons();
    kind.prepareDiagnosis?.(
      account,
      draft.files.map((file) => file.blob),
    );
  }

  async function addFiles() {
    const files = [...(fileInput.files ?? [])].slice(0, kind.maxFileCount - draft.files.length);
    if (!files.length) return;
    isPreparingFiles = true;
    updateButtons();
    position.pin();
    try {
      const shouldResize = !(await getSetting("sendsFullSize"));
      for (const file of files) {
        const prepared = kind.isPhoto ? await preparePhoto(file, shouldResize) : { blob: await copyFile(file) };
        draft.files.push({ title: file.name, ...prepared });
      }
    } catch {
      showStorageError();
    }
    fileInput.value = "";
    isPreparingFiles = false;
    await handleFileChange();
    fileList.lastElementChild?.scrollIntoView({ block: "nearest" });
  }

  /** @param {DraftFile} file */
  function removeFile(file) {
    draft.files = draft.files.filter((other) => other !== file);
    const keepsPosition = draft.files.length > 0 || (draft.corrects && !kind.isPhoto);
    if (!keepsPosition) position.unpin();
    handleFileChange();
  }

  async function handleFileChange() {
    form.notifyFiles();
    await persistDraft();
    showFiles();
  }

  async function submitDraft() {
    if (!(await form.validate()) || !(await position.validate()) || isClosing) return;
    isClosing = true;
    saveButton.disabled = true;
    position.pin();
    try {
      navigateTo(`answer/${await queueDraft(account, kindName, draft)}`);
    } catch {
      showStorageError();
      errorStatus.scrollIntoView();
      isClosing = false;
      updateButtons();
    }
  }

  async function confirmAndDiscard() {
    if (!(await confirmAction(_("Discard what is not saved?"), _("Discard"), "danger"))) return;
    isClosing = true;
    await discardDraft(account, kindName, draft);
    if (draft.corrects) navigateTo(`answer/${draft.corrects.id}`);
    else rerender();
  }

  if (action === "camera") {
    history.replaceState(null, "", `#capture/${kindName}`);
    if (!isStarted(draft)) setTimeout(() => fileInput.click()); // once it is in the document
  }
  showFiles();
  const content = [
    errorStatus,
    isStarted(draft) && [renderUnsavedNote(draft), createButton(_("Discard"), confirmAndDiscard, "danger")],
    fileList,
    fileInput,
    position.content,
    form.content,
  ];
  return createScreen(kind.title, content, [addButton, saveButton], { backUrl });
}

/** @param {Kind} kind @param {() => void} onchange */
function createFileInput({ isPhoto }, onchange) {
  const input = h("input", { type: "file", hidden: true, multiple: !isPhoto, onchange });
  if (isPhoto) {
    input.accept = "image/*";
    input.setAttribute("capture", "environment");
  }
  return input;
}

/** @param {Kind} kind */
const renderGuidance = ({ icon, guidance }) => h(".guidance", createIcon(icon), h("p", guidance));

/** @param {Draft} draft */
function renderUnsavedNote({ corrects, takenAt }) {
  if (corrects) return createNote(_("You are editing. Your changes count once you save."), "info");
  const text = takenAt
    ? _("You began this on %(time)s. It is not saved yet.", { time: formatTime(takenAt) })
    : _("You began this earlier. It is not saved yet.");
  return createNote(text, "warning");
}

/** @param {Kind} kind @param {DraftFile} file @param {(file: DraftFile) => void} onRemove */
function renderFile(kind, file, onRemove) {
  const removeButton = createIconButton("trash", _("Remove"), () => onRemove(file));
  const preview = file.preview
    ? h(".photo", createImage(file.preview), removeButton)
    : h(".list", h(".list-row", createThumbnail(kind.icon), h("span.row-text", file.title), removeButton));
  return h(".stack", file.fault && createNote(DEFECT_MESSAGES[file.fault], "error"), preview);
}
