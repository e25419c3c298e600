// The card that offers the leaf model, and shows its download.

import { createCard } from "./components.js";
import { _, createButton, createNote, h, setChildren } from "./dom.js";
import { formatNumber } from "./format.js";
import { sumSizes } from "./model-files.js";
import { getModelState, modelEvents, needsDownload, removeModel, requestDownload } from "./phone-model.js";

const PROBLEM_MESSAGES = {
  storage: _("The phone has too little free space. Free some, and try again."),
  damaged: _("The download was damaged. Try again."),
  unsupported: _("This phone cannot check leaves by itself. You get the answer when there is a signal."),
};

/** @param {number} byteCount */
const formatMegabytes = (byteCount) => formatNumber(byteCount / 1e6);

/**
 * Return an element that follows the download until `signal` aborts.
 * @param {Account} account
 * @param {AbortSignal} signal
 * @param {{isAlwaysShown?: boolean}} options by default, it is hidden unless there is something to download
 */
export function createModelCard(account, signal, { isAlwaysShown = false } = {}) {
  const container = h("div");
  /** @param {ModelState} state */
  function showState(state) {
    const isOffered = needsDownload(state) && !state.isDeclined && state.problem !== "unsupported";
    container.hidden = isAlwaysShown ? !state.offer && !state.installed : !isOffered;
    setChildren(
      container,
      !container.hidden && createCard(_("Leaf checks without a signal"), renderState(account, state)),
    );
  }
  modelEvents.addEventListener("change", async () => showState(await getModelState(account)), { signal });
  showState(account.phoneModel ?? {});
  return container;
}

/** @param {Account} account @param {ModelState} state @returns {Child} */
function renderState(account, state) {
  const { offer, installed, problem, isRequested, isDownloading } = state;
  const removeButton = createButton(_("Remove from this phone"), () => removeModel(account));
  if (!offer || !needsDownload(state)) return [h("p", _("This phone can check leaves with no signal.")), removeButton];
  if (problem) {
    return [
      createNote(PROBLEM_MESSAGES[problem], "warning"),
      createButton(_("Try again"), () => requestDownload(account)),
    ];
  }
  const totalBytes = sumSizes(offer.files);
  const { missingBytes = totalBytes } = state;
  const size = formatMegabytes(missingBytes);
  if (isRequested || isDownloading) {
    const progressText = isDownloading
      ? _("Downloading. %(size)s MB to go.", { size })
      : _("%(size)s MB to go. The download goes on when there is a signal.", { size });
    return [
      h("p", progressText),
      h("progress.bar", { max: totalBytes, value: totalBytes - missingBytes, ariaLabel: progressText }),
      !installed && createButton(_("Cancel"), () => removeModel(account)),
    ];
  }
  const text = installed
    ? _("There is an update. Until you have it, the phone gives no advice by itself.")
    : _("Download this once, and the phone can check leaves with no signal.");
  const downloadButton = createButton(_("Download (%(size)s MB)", { size }), () => requestDownload(account));
  return [h("p", text), downloadButton];
}
