// IndexedDB access. types/storage.d.ts describes the rows.

import { SCHEMA_VERSION, upgradeSchema } from "./schema.js";

/** The errors of a closed or lost connection. iOS closes connections while the app is in the background. */
const CONNECTION_ERRORS = ["InvalidStateError", "UnknownError", "AbortError"];

/** @type {Promise<IDBDatabase> | undefined} */
let connection;

/** @returns {Promise<IDBDatabase>} */
function openDatabase() {
  return new Promise((resolve, reject) => {
    const request = indexedDB.open("spadework", SCHEMA_VERSION);
    request.onupgradeneeded = ({ oldVersion }) =>
      upgradeSchema(/** @type {IDBTransaction} */ (request.transaction), oldVersion);
    request.onsuccess = () => {
      request.result.onversionchange = () => request.result.close();
      resolve(request.result);
    };
    request.onerror = () => reject(request.error);
  });
}

/**
 * @template Value
 * @param {IDBDatabase} database
 * @param {IDBTransactionMode} mode
 * @param {(stores: Stores) => Value | Promise<Value>} callback
 * @returns {Promise<Value>}
 */
function runTransaction(database, mode, callback) {
  return new Promise((resolve, reject) => {
    const names = [...database.objectStoreNames];
    const transaction = database.transaction(names, mode, { durability: "strict" });
    const stores = Object.fromEntries(names.map((name) => [name, transaction.objectStore(name)]));
    const result = (async () => callback(/** @type {Stores & typeof stores} */ (stores)))();
    transaction.oncomplete = () => resolve(result);
    transaction.onabort = () => reject(transaction.error);
    result.catch((error) => {
      reject(error);
      if (!transaction.error) transaction.abort();
    });
  });
}

/**
 * Run a transaction, and retry once on a new connection if the current one is closed. A failed one writes nothing.
 * @template Value
 * @param {IDBTransactionMode} mode
 * @param {(stores: Stores) => Value | Promise<Value>} callback
 */
async function runWithReconnect(mode, callback) {
  for (let attempt = 1; ; attempt++) {
    connection ??= openDatabase();
    const usedConnection = connection;
    try {
      return await runTransaction(await usedConnection, mode, callback);
    } catch (error) {
      if (connection === usedConnection) connection = undefined;
      usedConnection.then((database) => database.close()).catch(() => {});
      const isConnectionError = error instanceof DOMException && CONNECTION_ERRORS.includes(error.name);
      if (attempt > 1 || !isConnectionError) throw error;
    }
  }
}

/**
 * Resolve to the result of `request`. Inside a transaction, await nothing else, or the transaction commits early.
 * @template Value
 * @param {IDBRequest<Value>} request
 * @returns {Promise<Value>}
 */
export const getResult = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

/** Read a consistent snapshot. @template Value @param {(stores: Stores) => Promise<Value>} callback */
export const readStores = (callback) => runWithReconnect("readonly", callback);

/** Commit all the writes of `callback`, or none. @template Value @param {(stores: Stores) => Value | Promise<Value>} callback */
export const writeStores = (callback) => runWithReconnect("readwrite", callback);

/** @template Value @param {(stores: Stores) => IDBRequest<Value>} createRequest */
const readResult = (createRequest) => readStores((stores) => getResult(createRequest(stores)));

/**
 * @template {keyof StoreRows} Name
 * @param {RowStores} stores
 * @param {Name} name
 * @returns {ObjectStore<StoreRows[Name]>}
 */
const getStore = (stores, name) => stores[name];

/** @template {keyof StoreRows} Name @param {Name} name @param {IDBValidKey} key */
export const getRow = (name, key) => readResult((stores) => getStore(stores, name).get(key));

/** @template {keyof StoreRows} Name @param {Name} name */
export const getAllRows = (name) => readResult((stores) => getStore(stores, name).getAll());

/** @template {keyof Settings} Key @param {Key} key */
export const getSetting = (key) => readResult(({ settings }) => settings.get(key));

/** @template {keyof Settings} Key @param {Key} key @param {Settings[Key]} value */
export const setSetting = (key, value) => writeStores(({ settings }) => settings.put(value, key));

/**
 * Read and replace a row inside `writeStores`, so that another tab's write is not lost. A missing row is skipped.
 * @template Row
 * @param {ObjectStore<Row>} store
 * @param {IDBValidKey} key
 * @param {(row: Row) => Row} getUpdatedRow
 */
export function updateRow(store, key, getUpdatedRow) {
  const request = store.get(key);
  request.onsuccess = () => request.result && store.put(getUpdatedRow(request.result));
}

/**
 * @template {keyof StoreRows} Name
 * @param {Name} name
 * @param {IDBValidKey} key
 * @param {Partial<StoreRows[Name]>} changes
 */
export const patchRow = (name, key, changes) =>
  writeStores((stores) => updateRow(getStore(stores, name), key, (row) => ({ ...row, ...changes })));

/**
 * Return the rows of one account, inside a transaction.
 * @template {{account: string}} Row
 * @param {ObjectStore<Row>} store
 * @param {Pick<Account, "key">} account
 */
export async function getAccountRows(store, account) {
  const rows = await getResult(store.getAll());
  return rows.filter((row) => row.account === account.key);
}

/** Return the range of the compound keys that start with the account's key. @param {Pick<Account, "key">} account */
export const getAccountRange = ({ key }) => IDBKeyRange.bound([key], [key, []]);

/**
 * Update the account inside `writeStores`, unless a rejoin has replaced the token that the changes came from.
 * @param {Stores} stores
 * @param {Account} account
 * @param {Partial<Account>} changes
 */
export function patchUnlessRejoined({ accounts }, account, changes) {
  updateRow(accounts, account.key, (current) =>
    current.token === account.token ? { ...current, ...changes } : current,
  );
}

export const getCurrentAccount = async () => getRow("accounts", (await getSetting("account")) ?? "");

const channel = new BroadcastChannel("changes");

/** Tell every open page that stored data has changed. */
export const notifyChange = () => channel.postMessage(null);
