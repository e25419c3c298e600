import { fetchImage, getCampaignUrl } from "./api.js";
import { createCard, createNavigation } from "./components.js";
import {
  _,
  createButton,
  createImage,
  createLink,
  createNote,
  createScreen,
  h,
  navigateTo,
  setChildren,
} from "./dom.js";
import { createLanguageSwitch } from "./language-switch.js";
import { createModelCard } from "./model-card.js";
import { syncNow } from "./schedule.js";
import { getAllRows, getSetting, setSetting } from "./store.js";

/** @param {Account} account */
const getCampaignTitle = ({ campaign: { name }, isPractice }) =>
  isPractice ? _("%(name)s (practice)", { name }) : name;

/** @param {Account} account */
const formatMembership = (account) =>
  _("%(person)s, in %(campaign)s", { person: account.name, campaign: getCampaignTitle(account) });

/** @type {ScreenRenderer} */
export async function renderSettingsScreen({ account, signal }) {
  const fullSizeCheckbox = h("input", { type: "checkbox", checked: await getSetting("sendsFullSize") });
  fullSizeCheckbox.onchange = () => setSetting("sendsFullSize", fullSizeCheckbox.checked);
  const otherAccounts = (await getAllRows("accounts")).filter(({ key }) => key !== account.key);
  const collectButton = createButton(_("Set up ODK Collect"), showCollectCode);
  const collectSection = h(".stack", collectButton);

  /** @param {Account} other */
  function createSwitchButton(other) {
    const name = other.person === account.person ? getCampaignTitle(other) : formatMembership(other);
    return createButton(_("Switch to %(name)s", { name }), async () => {
      await setSetting("account", other.key);
      syncNow();
      navigateTo();
    });
  }

  async function showCollectCode() {
    const image = await fetchImage(account, getCampaignUrl(account, "/collect.png"));
    if (!image) return setChildren(collectSection, collectButton, createNote(_("This needs a signal."), "error"));
    setChildren(
      collectSection,
      createNote(_("In Collect, choose to configure with a QR code, and import this one. Show it to nobody.")),
      createImage(image, "code"),
      h("a.button", { href: URL.createObjectURL(image), download: "collect.png" }, _("Save the code")),
    );
  }

  const content = [
    createCard(
      account.name,
      h("p.muted", getCampaignTitle(account)),
      otherAccounts.map(createSwitchButton),
      createLink(_("Enter a code"), "#join"),
    ),
    createCard(null, createLanguageSwitch(account.campaign)),
    createModelCard(account, signal, { isAlwaysShown: true }),
    createCard(
      _("Photos"),
      h("label.check", fullSizeCheckbox, _("Send photos at full size")),
      h("small", _("Full size takes much more data and time.")),
    ),
    createCard(_("Other apps"), collectSection),
    createNote(_("To keep the app at hand, choose Install or Add to Home screen in the browser's menu.")),
  ];
  return createScreen(_("Settings"), content, [], { backUrl: null, navigation: createNavigation("#settings") });
}
