import { _, createIconButton } from "./dom.js";
import { checkModel } from "./phone-model.js";
import { syncAndRefresh } from "./schedule.js";

/** Shared by all instances, because a refresh renders the screen again. @type {Promise<unknown> | undefined} */
let pendingRefresh;

/** @param {Account} account @param {() => Promise<unknown>} [refreshScreen] fetches what only this screen needs */
export function createRefreshButton(account, refreshScreen) {
  const button = createIconButton("refresh", _("Refresh"), () => {
    pendingRefresh ??= syncAndRefresh(account).then(refreshScreen);
    checkModel(); // not awaited, because it lasts as long as a download
    showProgress();
  });

  async function showProgress() {
    button.ariaBusy = "true";
    await Promise.allSettled([pendingRefresh]);
    pendingRefresh = undefined;
    button.ariaBusy = null;
  }

  if (pendingRefresh) showProgress();
  return button;
}
