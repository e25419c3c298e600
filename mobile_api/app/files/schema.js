// The object stores of each version of the database, and the upgrade of their rows.

import { toPlaceRow } from "./place-rows.js";

export const SCHEMA_VERSION = 2;

/** @typedef {Account & {places: Place[]}} Version1Account */

/** @param {IDBTransaction} transaction of the version change @param {number} oldVersion */
export function upgradeSchema(transaction, oldVersion) {
  const database = transaction.db;
  if (oldVersion < 1) {
    database.createObjectStore("settings");
    database.createObjectStore("accounts", { keyPath: "key" });
    database.createObjectStore("outbox", { keyPath: "number", autoIncrement: true });
    database.createObjectStore("records", { keyPath: "id" });
  }
  const places = database.createObjectStore("places", { keyPath: ["account", "key"] });
  places.createIndex("id", ["account", "id"]);
  places.createIndex("code", ["account", "codeKey"]);
  places.createIndex("position", ["account", "band", "longitude"]);
  database.createObjectStore("samples", { keyPath: ["account", "codeKey"] });
  database.createObjectStore("placeRecords", { keyPath: ["account", "codeKey"] });
  if (oldVersion === 1) upgradeVersion1Rows(transaction);
}

/** Move the places out of the accounts. The outbox, which is large, is not rewritten. @param {IDBTransaction} transaction */
function upgradeVersion1Rows(transaction) {
  const [accounts, items, records] = ["accounts", "outbox", "records"].map((name) =>
    transaction.objectStore(name).getAll(),
  );
  records.onsuccess = () => {
    for (const { places, ...account } of /** @type {Version1Account[]} */ (accounts.result)) {
      for (const place of places) transaction.objectStore("places").put(toPlaceRow(account, place));
      const selectedPlace = account.selectedPlace ?? getLatestPlace(account, items.result, records.result);
      transaction.objectStore("accounts").put({ ...account, selectedPlace });
    }
  };
}

/** @param {Account} account @param {OutboxItem[]} items @param {ObservationRecord[]} records @returns {PlaceFields} */
function getLatestPlace(account, items, records) {
  const accountRecords = records.filter((record) => record.account === account.key);
  const [latest] = accountRecords.sort((first, second) => second.time - first.time);
  const latestItem = items.find((item) => item.fields?.id === latest?.id);
  return { place: latestItem?.fields?.place ?? latest?.observation?.place ?? "" };
}
