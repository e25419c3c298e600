// The notes that say what is waiting to be sent, and why, and whether this phone still has access.

import { _, createButton, createLink, createNote, h } from "./dom.js";
import { DELETED_REASON, getSubject, isChange, isExclusion } from "./items.js";
import { dismissItem, retryItem } from "./outbox.js";
import { getAccountRows, notifyChange, patchRow, readStores } from "./store.js";

/**
 * @param {Account} account
 * @param {RecordView[]} records all of the account's
 * @param {boolean} hasWork whether the account has any record or bag
 * @returns {Promise<Child>}
 */
export async function renderOutboxStatus(account, records, hasWork) {
  const items = await readStores(({ outbox }) => getAccountRows(outbox, account));
  return [
    account.isPractice && !account.isErased && createNote(_("Practice: nothing here counts."), "warning"),
    account.isShutOut && [
      createNote(getShutOutMessage(account, items), "error"),
      createLink(_("Enter a code"), "#join"),
    ],
    account.isReplacement && renderReplacementNote(account),
    renderPendingNote(account, items, records, hasWork),
    renderProblemNotes(records),
    items.map(
      (item) => item.problem && (item.path === "/places" || item.path === "/samples") && renderRejectedItem(item),
    ),
  ];
}

/** @param {Account} account @param {OutboxItem[]} items */
function getShutOutMessage({ isErased }, items) {
  if (isErased) return _("All that you sent to this campaign was erased on request, and is gone from this phone too.");
  return items.length
    ? _("This phone's access has ended. What is not sent yet stays on this phone. Ask your curator for a new code.")
    : _("This phone's access has ended. Ask your curator for a new code.");
}

/** @param {Account} account */
const renderReplacementNote = (account) => [
  createNote(
    _("You joined as a new person. For answers on your earlier work, ask your curator for a rejoin code."),
    "warning",
  ),
  createButton(_("Dismiss"), () => patchRow("accounts", account.key, { isReplacement: false }).then(notifyChange)),
];

/** Count each sort of item apart, so that "To send" equals the rows that are waiting. @param {OutboxItem[]} items @param {RecordView[]} records */
function listPendingCounts(items, records) {
  const pending = items.filter(({ problem }) => !problem);
  /** @param {OutboxItem[]} selected */
  const countSubjects = (selected) => new Set(selected.map(getSubject)).size;
  const uploadCount = records.filter(({ state }) => state === "waiting").length;
  const placeCount = countSubjects(pending.filter(({ path }) => path === "/places"));
  const bagCount = countSubjects(pending.filter((item) => item.path === "/samples" && !("method" in item)));
  const deletionCount = countSubjects(pending.filter(isDeletion));
  const changeCount = records.filter(({ state, hasPendingChanges }) => state === "sent" && hasPendingChanges).length;
  return [
    uploadCount > 0 && _("To send: %(count)s", { count: uploadCount }),
    placeCount > 0 && _("New places to send: %(count)s", { count: placeCount }),
    bagCount > 0 && _("Bags to send: %(count)s", { count: bagCount }),
    changeCount > 0 && _("Changes to send: %(count)s", { count: changeCount }),
    deletionCount > 0 && _("Deletions to send: %(count)s", { count: deletionCount }),
  ].filter(Boolean);
}

/** @param {OutboxItem} item */
const isDeletion = (item) =>
  isChange(item) ? isExclusion(item) && item.json?.reason === DELETED_REASON : "method" in item;

/** @param {Account} account @param {OutboxItem[]} items @param {RecordView[]} records @param {boolean} hasWork */
function renderPendingNote(account, items, records, hasWork) {
  const counts = listPendingCounts(items, records);
  if (counts.length) return createNote([...counts, getDelayMessage(account)].join("\n"), "warning");
  if (account.isShutOut) return null;
  const isAllSent = hasWork && !items.length && records.every(({ state }) => state === "sent");
  const isUnreachable = account.delay?.cause === "network" || account.delay?.cause === "server";
  return [
    isAllSent && createNote(_("Everything is sent."), "success"),
    isUnreachable &&
      records.length > 0 &&
      createNote(_("The server cannot be reached, so new answers may be missing.")),
  ];
}

/** Return why the waiting items have not gone. @param {Account} account */
export function getDelayMessage({ delay, isShutOut }) {
  if (isShutOut) return _("Nothing is sent until you enter a new code.");
  if (!delay) return _("Sending now.");
  const messages = {
    network: _("It goes when there is a signal."),
    server: _("The server has a problem. The app keeps trying."),
    limit: _("The server asked the app to slow down. It tries again shortly."),
    quota: _("You have sent all that this campaign allows in one day. The rest goes tomorrow."),
  };
  return messages[delay.cause];
}

/** @param {RecordView[]} records */
function renderProblemNotes(records) {
  const rejectedCount = records.filter((record) => record.state === "rejected" || record.rejectedChanges.length).length;
  const lostCount = records.filter(({ state }) => state === "lost").length;
  return [
    rejectedCount > 0 &&
      createNote(_("Not accepted: %(count)s. Open them to see why.", { count: rejectedCount }), "error"),
    lostCount > 0 &&
      createNote(_("Lost by the server: %(count)s. Open them to see why.", { count: lostCount }), "error"),
  ];
}

/** @param {PlaceItem | SampleItem | SampleDeletionItem} item */
function renderRejectedItem(item) {
  const values = { code: item.json.code, problem: item.problem ?? "" };
  const bagMessage =
    "method" in item
      ? _("The bag %(code)s was not deleted: %(problem)s", values)
      : _("The bag %(code)s was not accepted: %(problem)s", values);
  return [
    createNote(
      item.path === "/places" ? _("The place %(code)s was not accepted: %(problem)s", values) : bagMessage,
      "error",
    ),
    h(
      ".row",
      createButton(_("Dismiss"), () => dismissItem(item)),
      createButton(_("Try again"), () => retryItem(item)),
    ),
  ];
}
