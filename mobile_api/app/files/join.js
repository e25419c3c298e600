// The screen that joins a campaign. It names the campaign as soon as the code is complete.

import { ApiError } from "./api.js";
import { createCard } from "./components.js";
import {
  _,
  createButton,
  createField,
  createNote,
  createScreen,
  h,
  navigateTo,
  setChildren,
  validateInputs,
} from "./dom.js";
import { createIcon } from "./icons.js";
import { fetchInvitation, joinCampaign, parseCode, resumeAccount } from "./joining.js";
import { createLanguageSwitch } from "./language-switch.js";
import { createScannerField } from "./scanner.js";

const CODE_LENGTH = 12;

/** The screen for someone other than the current account's person. @type {ScreenRenderer} */
export const renderOtherPersonScreen = (context) => renderJoinScreen({ ...context, isOtherPerson: true });

/**
 * The argument is the code of an invitation link. One that the person has already used leads to the home screen.
 * @param {Omit<ScreenContext, "account"> & {account?: Account, isOtherPerson?: boolean}} context
 */
export async function renderJoinScreen({ account, argument, signal, rerender, isOtherPerson = false }) {
  const linkAccount = argument && !isOtherPerson ? account : undefined;
  const openHome = () => navigateTo(`joined/${parseCode(argument)}`);
  if (linkAccount && (await resumeAccount(linkAccount, parseCode(argument)))) return openHome();

  const codeInput = h("input", { required: true, autocapitalize: "characters", autocomplete: "off", value: argument });
  const nameInput = h("input", { autocomplete: "name", maxLength: 100 });
  const nameField = createField(_("Your name"), nameInput);
  const otherPersonCheckbox = h("input", { type: "checkbox", checked: isOtherPerson, onchange: resetName });
  const heading = h("h2", { ariaLive: "polite" });
  const status = h(".stack");
  const joinButton = createButton(_("Join"), submitCode, "primary");
  const getOwnAccount = () => (otherPersonCheckbox.checked ? undefined : account);
  const getCode = () => parseCode(codeInput.value);

  function resetName() {
    nameInput.value = getOwnAccount()?.name ?? "";
  }

  /** @param {unknown} error */
  function showError(error) {
    const message = error instanceof ApiError ? error.message : _("Joining needs a signal. Try again.");
    setChildren(status, createNote(message, "error"));
  }

  /** @param {InvitationResponse} [invitation] */
  function showInvitation(invitation) {
    heading.textContent = invitation?.campaign_name ?? "Spadework";
    nameField.hidden = Boolean(invitation?.is_rejoin);
    setChildren(status, invitation?.is_practice && createNote(_("Practice: nothing here counts."), "warning"));
  }

  async function lookUpCode() {
    const code = getCode();
    const isCurrent = () => code === getCode() && !signal.aborted && !joinButton.disabled;
    showInvitation();
    if (code.length !== CODE_LENGTH) return;
    try {
      const invitation = await fetchInvitation(code, getOwnAccount());
      if (!isCurrent()) return;
      showInvitation(invitation);
      const isLinkUnchanged = linkAccount && getOwnAccount() && code === parseCode(argument);
      if (isLinkUnchanged && (await resumeAccount(linkAccount, code, invitation.token))) openHome();
    } catch (error) {
      if (isCurrent()) showError(error);
    }
  }

  async function submitCode() {
    if (!validateInputs()) return;
    joinButton.disabled = true;
    try {
      await joinCampaign(getCode(), nameInput.value.trim(), getOwnAccount());
      navigateTo();
      rerender();
    } catch (error) {
      showError(error);
      joinButton.disabled = false;
    }
  }

  codeInput.oninput = lookUpCode;
  resetName();
  lookUpCode();
  const content = [
    h(
      "section.hero",
      createIcon("leaf"),
      heading,
      h("p", _("Use the code from your campaign's curator. After this, the app works without a signal.")),
    ),
    status,
    createCard(
      null,
      createScannerField(_("Code"), codeInput),
      account && h("label.check", otherPersonCheckbox, _("I am not %(name)s", { name: account.name })),
      nameField,
    ),
    createLanguageSwitch(account?.campaign),
  ];
  return createScreen(_("Join a campaign"), content, [joinButton], { backUrl: account ? "#" : null });
}
