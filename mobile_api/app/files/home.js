// The Home tab: the quick leaf check, the selected place, unsaved drafts, and the history.

import { createBadge, createEmptyState, createNavigation, createRow } from "./components.js";
import { _, createButton, createLink, createNote, createScreen, h } from "./dom.js";
import { isStarted, loadDraft, selectPlace } from "./drafts.js";
import { formatTime } from "./format.js";
import { renderHistory } from "./history.js";
import { createIcon } from "./icons.js";
import { isKindName, KINDS } from "./kinds.js";
import { createTranslationNote } from "./language-switch.js";
import { createModelCard } from "./model-card.js";
import { renderOutboxStatus } from "./outbox-status.js";
import { getPlaceUrl } from "./place-links.js";
import { openPlacePicker } from "./place-picker.js";
import { listSamples } from "./place-records.js";
import { findPlace } from "./places.js";
import { listRecords } from "./records.js";
import { createRefreshButton } from "./refresh-button.js";
import { createSymptomKeyLink } from "./symptom-key.js";
import { renderTiles } from "./tiles.js";

/** The argument is the code of an invitation link that this member has already used. @type {ScreenRenderer} */
export async function renderHomeScreen({ account, argument, signal, rerender }) {
  const [records, samples] = await Promise.all([listRecords(account), listSamples(account)]);
  const isEmpty = !records.length && !samples.length;
  const status = await renderOutboxStatus(account, records, !isEmpty);
  const isStatusUrgent = account.isShutOut || account.isPractice;
  const content = [
    argument && renderJoinedNote(account, argument),
    isStatusUrgent && status,
    h(".list", await Promise.all(Object.keys(KINDS).map((name) => renderDraftRow(account, name)))),
    await renderLeafCheck(account),
    await renderPlaceCard(account, rerender),
    createModelCard(account, signal),
    h("h2", _("Your work")),
    !isStatusUrgent && status,
    renderHistory(account, { records, samples }, rerender),
    isEmpty && createEmptyState("leaf", _("What you record shows here, with its answer.")),
    createTranslationNote(),
  ];
  const options = { backUrl: null, actions: createRefreshButton(account), navigation: createNavigation("#") };
  return createScreen(account.campaign.name, content, [], options);
}

/** @param {Account} account @param {string} code */
const renderJoinedNote = ({ name }, code) => [
  createNote(_("You have already joined, as %(name)s.", { name }), "info"),
  createLink(_("I am not %(name)s", { name }), `#join-other/${encodeURIComponent(code)}`),
];

/** @param {Account} account @param {string} kindName */
async function renderDraftRow(account, kindName) {
  if (!isKindName(kindName)) return null;
  const draft = await loadDraft(account, kindName);
  if (!isStarted(draft)) return null;
  return createRow(`#capture/${kindName}`, {
    icon: KINDS[kindName].icon,
    image: draft.files[0]?.preview,
    title: KINDS[kindName].title,
    lines: [draft.takenAt && formatTime(draft.takenAt), _("Tap to finish it")],
    badge: createBadge(draft.corrects ? _("Changes not saved") : _("Not saved"), "warning"),
  });
}

/** @param {Account} account */
const renderLeafCheck = async (account) =>
  h(
    "section.hero",
    createIcon("leaf"),
    h("h2", _("Is a plant sick?")),
    h("p", _("Take a close photo of one leaf.")),
    h(
      ".row",
      createLink([createIcon("camera"), _("Check a leaf")], "#capture/leaf/camera", "primary"),
      await createSymptomKeyLink(account),
    ),
  );

/** @param {Account} account @param {() => void} rerender */
async function renderPlaceCard(account, rerender) {
  const place = await findPlace(account, account.selectedPlace);
  const openPicker = () => openPlacePicker(account, (chosen) => selectPlace(account, chosen).then(rerender));
  const row = place
    ? createRow(getPlaceUrl(place), { icon: "place", title: place.code, lines: [_("History and report")] })
    : createRow(openPicker, { icon: "place", title: _("Choose a place"), lines: [_("Keep a field's work together")] });
  const heading = h(".place-heading", row, place && createButton(_("Change"), openPicker));
  return h("section.card.place-card", heading, renderTiles());
}
