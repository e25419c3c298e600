// The symptom key, which needs no model and no signal, and the reference photos of one class.

import { createCard, createEmptyState } from "./components.js";
import { _, createImage, createLink, createNote, createScreen, h } from "./dom.js";
import { getFinding } from "./format.js";
import { listReferencePhotos, syncReferencePhotos } from "./reference-photos.js";

const REVALIDATION_INTERVAL_MS = 60_000;

let revalidationTime = -Infinity;

/** Return the stored photos, and check in the background that they may still be shown. @param {Account} account */
async function loadPhotos(account) {
  if (Math.abs(Date.now() - revalidationTime) > REVALIDATION_INTERVAL_MS) {
    revalidationTime = Date.now();
    syncReferencePhotos(account).catch(() => {
      revalidationTime = -Infinity; // offline, the stored photos are shown
    });
  }
  return listReferencePhotos(account);
}

/** @param {ReferencePhoto[]} photos @param {Campaign} campaign @param {string} code */
function renderPhotoStrip(photos, campaign, code) {
  const alt = _("Example: %(name)s", { name: getFinding(campaign, code) });
  const images = photos.flatMap((photo) =>
    photo.code === code && photo.blob ? [Object.assign(createImage(photo.blob), { alt })] : [],
  );
  return images.length > 0 && h(".reference-photos", { tabIndex: 0, role: "group", ariaLabel: alt }, images);
}

/** Return a card with the reference photos of the leaf class `code`, if it has any. @param {Account} account @param {string} code */
export async function renderReferencePhotos(account, code) {
  const strip = renderPhotoStrip(await loadPhotos(account), account.campaign, code);
  const title = _("Compare with confirmed photos: %(name)s", { name: getFinding(account.campaign, code) });
  return strip && createCard(title, strip);
}

/** @param {Account} account @returns {Promise<Child[]>} a card for each leaf class that has symptoms or photos */
async function renderClassCards(account) {
  const { campaign } = account;
  const photos = await loadPhotos(account);
  return campaign.classes.flatMap(({ kind, code, symptoms }) => {
    const strip = kind === "leaf" && renderPhotoStrip(photos, campaign, code);
    if (kind !== "leaf" || !(symptoms || strip)) return [];
    return [createCard(getFinding(campaign, code), symptoms && h("p", { dir: "auto" }, symptoms), strip)];
  });
}

/** Return the key for a leaf that has no answer, or nothing if no class is described. @param {Account} account */
export async function renderSymptomKey(account) {
  const cards = await renderClassCards(account);
  const guidance = _(
    "Compare your plant with each description. Look at old and young leaves. This is not a diagnosis.",
  );
  return cards.length > 0 && [h("h2", _("Symptom key")), createNote(guidance, "info"), cards];
}

/** Return nothing if the key would be empty. @param {Account} account */
export async function createSymptomKeyLink(account) {
  const hasSymptoms = account.campaign.classes.some(({ kind, symptoms }) => kind === "leaf" && symptoms);
  const hasContent = hasSymptoms || (await listReferencePhotos(account)).length > 0;
  return hasContent && createLink(_("Symptom key"), "#key");
}

/** @type {ScreenRenderer} */
export async function renderSymptomKeyScreen({ account, backUrl }) {
  const key = await renderSymptomKey(account);
  const content = key ? key.slice(1) : createEmptyState("leaf", _("Your curator has not described the symptoms yet."));
  return createScreen(_("Symptom key"), content, [], { backUrl });
}
