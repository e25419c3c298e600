// The phone's copies of the campaign's reference photos.

import { fetchImage, getCampaignUrl } from "./api.js";
import { fetchRevalidated } from "./response-cache.js";
import { getResult, getSetting, notifyChange, writeStores } from "./store.js";

/** @param {Account} account @returns {`referencePhotos/${string}`} */
export const getReferencePhotosKey = (account) => `referencePhotos/${account.key}`;

/** @param {Account} account */
export const listReferencePhotos = async (account) => (await getSetting(getReferencePhotosKey(account))) ?? [];

/** Store `photos`, unless the account's access ended during their download. @param {Account} account @param {ReferencePhoto[]} photos */
async function storePhotos(account, photos) {
  await writeStores(async ({ accounts, settings }) => {
    const current = await getResult(accounts.get(account.key));
    if (!current?.isShutOut) settings.put(photos, getReferencePhotosKey(account));
  });
  notifyChange();
}

/** Delete the photos that the server no longer lists, and then download the new ones. @param {Account} account */
export const syncReferencePhotos = (account) =>
  navigator.locks.request("reference-photos", async () => {
    /** @type {ReferencePhoto[]} */
    const listed = await fetchRevalidated(account, "/reference-photos");
    const stored = await listReferencePhotos(account);
    const photos = listed.map((photo) => ({ ...photo, blob: stored.find(({ id }) => id === photo.id)?.blob }));
    if (JSON.stringify(photos) !== JSON.stringify(stored)) await storePhotos(account, photos);
    for (const photo of photos.filter(({ blob }) => !blob)) {
      const blob = await fetchImage(account, getCampaignUrl(account, `/reference-photos/${photo.id}.jpg`));
      if (!blob) continue;
      photo.blob = blob;
      await storePhotos(account, photos);
    }
  });
