// Downloads the thumbnails of photos that another phone sent. Each is stored in its record, and so fetched once.

import { fetchImage, getCampaignUrl } from "./api.js";
import { notifyChange, patchRow } from "./store.js";

const RETRY_DELAY_MS = 60_000;
/** The statuses in which the server renders images. */
const PROCESSED_STATUSES = ["answered", "awaiting_expert", "rejected"];

/** When each record's thumbnail was last requested. @type {Map<string, number>} */
const requestTimes = new Map();
/** One request at a time, so that uploads keep most of a slow link. */
let queue = Promise.resolve();

/**
 * Return the record's image for a list. If it has none yet, download it, and then notify a change.
 * @param {Account} account
 * @param {RecordView} record
 */
export function getThumbnail(account, { id, preview, thumbnail, observation }) {
  const image = preview ?? thumbnail;
  const fileIndex = observation?.files.findIndex((file) => file.picture_url) ?? -1;
  const isAvailable = fileIndex >= 0 && PROCESSED_STATUSES.includes(observation?.status ?? "") && !account.isShutOut;
  if (!image && isAvailable && Date.now() > (requestTimes.get(id) ?? 0) + RETRY_DELAY_MS) {
    requestTimes.set(id, Infinity);
    queue = queue.then(() => downloadThumbnail(account, id, fileIndex + 1)).catch(() => {}); // the storage may be full
  }
  return image;
}

/** @param {Account} account @param {string} id @param {number} fileNumber */
async function downloadThumbnail(account, id, fileNumber) {
  const thumbnail = await fetchImage(
    account,
    getCampaignUrl(account, `/observations/${id}/files/${fileNumber}/thumbnail`),
  );
  requestTimes.set(id, Date.now());
  if (!thumbnail) return;
  await patchRow("records", id, { thumbnail });
  notifyChange();
}
