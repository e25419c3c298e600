// The notes on one observation's state, and the controls that change it. Each change notifies, which rerenders.

import { confirmAction, createCard } from "./components.js";
import {
  _,
  createButton,
  createField,
  createLink,
  createNote,
  createOption,
  h,
  navigateTo,
  setChildren,
} from "./dom.js";
import { isStarted, loadDraft, reopenItem } from "./drafts.js";
import { getFinding } from "./format.js";
import { KINDS } from "./kinds.js";
import { deleteRecord, dismissItem, restoreRecord, retryItem, setAgreement, withdrawRecord } from "./outbox.js";
import { getDelayMessage } from "./outbox-status.js";

/** The record whose agreement is being changed. It outlives a rerender. */
let reconsideredId = "";

/** The notes that belong above the result. @param {Account} account @param {RecordView} record @returns {Child} */
export function renderRecordNotes(account, record) {
  const { state, item, exclusion, hasPendingChanges, rejectedChanges } = record;
  const lostMessage = _("The server went back to an older copy, which lacks this. Record it again if you can.");
  return [
    createNote(item?.problem, "error"),
    state === "lost" && createNote(lostMessage, "error"),
    exclusion && renderExclusionNote(exclusion),
    state === "sent" &&
      hasPendingChanges &&
      createNote([_("Your change is saved on this phone."), "\n", getDelayMessage(account)], "info"),
    rejectedChanges.map((change) => [
      createNote(_("Your change was not accepted: %(problem)s", { problem: change.problem ?? "" }), "error"),
      createButton(_("Dismiss"), () => dismissItem(change)),
    ]),
  ];
}

/** @param {NonNullable<RecordView["exclusion"]>} exclusion */
function renderExclusionNote({ by, reason }) {
  if (by === "practice") return createNote(_("This was practice. It does not count."), "warning");
  if (by === "sender") return createNote(_("You withdrew this. It does not count."), "warning");
  return createNote(_("The curator left this out. The reason: %(reason)s", { reason }), "warning");
}

/** The controls that belong below the result. @param {Account} account @param {RecordView} record @returns {Child} */
export function renderRecordActions(account, record) {
  const { id, item, state, exclusion } = record;
  if (item) return renderUploadActions(account, record, item);
  if (state === "lost") return createDeleteButton(account, id);
  if (exclusion?.by === "sender") return createButton(_("Undo the withdrawal"), () => restoreRecord(account, id));

  async function confirmAndWithdraw() {
    const question = _("Withdraw this? Experts, reports and maps will leave it out. You can undo that later.");
    if (await confirmAction(question, _("Withdraw"), "danger")) await withdrawRecord(account, id);
  }

  return [
    renderAgreement(account, record),
    h(
      ".row",
      createLink(_("Edit"), `#amend/${id}`),
      !exclusion && createButton(_("Withdraw"), confirmAndWithdraw, "danger"),
    ),
  ];
}

/** @param {Account} account @param {string} id */
function createDeleteButton(account, id) {
  async function confirmAndDelete() {
    if (!(await confirmAction(_("Delete this for good?"), _("Delete"), "danger"))) return;
    await deleteRecord(account, id);
    navigateTo();
  }
  return createButton(_("Delete"), confirmAndDelete, "danger");
}

/** @param {Account} account @param {RecordView} record @param {ObservationItem} item */
function renderUploadActions(account, { id, kind, metadata }, item) {
  async function openInForm() {
    const draft = await loadDraft(account, kind);
    if (draft.corrects?.id !== id) {
      const question = _("You have begun another one, which is not saved. Discard it?");
      if (isStarted(draft) && !(await confirmAction(question, _("Discard"), "danger"))) return;
      await reopenItem(account, item, metadata);
    }
    navigateTo(`capture/${kind}`);
  }
  return [
    h(".row", createButton(_("Edit"), openInForm, item.problem ? "primary" : ""), createDeleteButton(account, id)),
    item.problem && createButton(_("Try again"), () => retryItem(item)),
  ];
}

/** @param {Account} account @param {RecordView} record @returns {Child} */
function renderAgreement(account, { id, kind, observation, agrees, exclusion }) {
  const isOpen = !exclusion && observation?.status === "answered" && observation.prediction && !observation.label;
  if (!isOpen || !KINDS[kind].isPhoto) return null;
  const classes = kind === "leaf" ? account.campaign.classes.filter((term) => term.kind === "leaf") : [];
  const options = classes.map(({ code }) => createOption(code, getFinding(account.campaign, code)));
  const suggestionSelect = h("select", createOption("", _("I cannot say")), options);

  /** @param {FeedbackRequest} feedback */
  function submitAgreement(feedback) {
    reconsideredId = "";
    return setAgreement(account, id, feedback);
  }

  function showQuestion() {
    reconsideredId = id;
    setChildren(content, question);
  }

  const question = [
    classes.length > 0 && createField(_("If not, what do you think it is?"), suggestionSelect),
    h(
      ".row",
      createButton(_("Yes"), () => submitAgreement({ agrees: true })),
      createButton(_("No"), () => submitAgreement({ agrees: false, label: suggestionSelect.value })),
    ),
  ];
  const content = h(".stack", question);
  if (agrees !== null && reconsideredId !== id) {
    const message = agrees ? _("You agreed with this answer.") : _("You disagreed. An expert will look sooner.");
    setChildren(content, h("p", message), createButton(_("Change my mind"), showQuestion));
  }
  return createCard(_("Is this right?"), content);
}
