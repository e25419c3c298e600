// The entry point.

import { _, createNote, createScreen, setChildren } from "./dom.js";
import { downloadCatalogue, getChosenLanguage } from "./i18n.js";
import { watchModel } from "./phone-model.js";
import { openScreen, scheduleRerender } from "./router.js";
import { syncNow } from "./schedule.js";
import { getCurrentAccount } from "./store.js";
import { refreshAccount } from "./sync.js";

/** After an update, reload at the next navigation: a screen of the new release may not link with the loaded modules. */
function registerServiceWorker() {
  const { serviceWorker } = navigator;
  serviceWorker.register("worker.js", { type: "module" });
  if (serviceWorker.controller) {
    serviceWorker.oncontrollerchange = () => {
      window.onhashchange = () => location.reload();
    };
  }
}

async function startApp() {
  registerServiceWorker();
  window.onhashchange = openScreen;
  addEventListener("online", syncNow);
  document.addEventListener("visibilitychange", () => document.hidden || syncNow());
  new BroadcastChannel("changes").onmessage = scheduleRerender;
  await openScreen();
  syncNow();
  watchModel();
  downloadCatalogue(getChosenLanguage() ?? ""); // a new version applies from the next start
  const account = await getCurrentAccount();
  if (account) refreshAccount(account).catch(() => {}); // offline, the cached copy is used
}

if (isSecureContext) {
  await startApp();
} else {
  const message = _("The camera, GPS and offline use need an https address. Ask your campaign's curator for it.");
  setChildren(document.body, createScreen("Spadework", createNote(message, "error"), [], { backUrl: null }));
}
