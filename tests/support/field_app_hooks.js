// Injected into the field app's page by field_app.py. Tests call the functions assigned to `window`.

{
  /** @type {IDBDatabase[]} */
  const databases = [];
  const openDatabase = indexedDB.open.bind(indexedDB);
  indexedDB.open = (name, version) => {
    const request = openDatabase(name, version);
    request.addEventListener("success", () => databases.push(request.result));
    return request;
  };

  const importStore = () => import(`${location.origin}/app/store.js`);

  Object.assign(window, {
    closeDatabases() {
      for (const database of databases) database.close();
    },

    async dumpDatabase() {
      const { getAllRows } = await importStore();
      return JSON.stringify(await Promise.all(["settings", "accounts", "outbox", "records", "places"].map(getAllRows)));
    },

    /** @param {Observation} observation */
    async putRecord(observation) {
      const { getCurrentAccount, writeStores } = await importStore();
      const { key } = await getCurrentAccount();
      const record = { id: observation.id, kind: observation.kind, account: key, time: Date.now(), observation };
      await writeStores((/** @type {Stores} */ { records }) => records.put(record));
    },

    /** Rewrite the outbox in the format that has no place UUIDs. */
    async removePlaceIds() {
      const { getAllRows, patchRow, writeStores } = await importStore();
      for (const item of await getAllRows("outbox")) {
        if (item.json?.id) await writeStores(({ places }) => places.delete([item.account, item.json.id]));
        delete item.json?.id;
        delete item.fields?.place_id;
        await patchRow("outbox", item.number, item);
      }
    },

    useFakeCamera() {
      const canvas = document.createElement("canvas");
      setInterval(() => canvas.getContext("2d")?.fillRect(0, 0, 1, 1), 50);
      navigator.mediaDevices.getUserMedia = async () => canvas.captureStream();
    },

    /** @param {number} seconds */
    advanceClock(seconds) {
      const getTime = Date.now;
      Date.now = () => getTime() + 1000 * seconds;
    },

    /** Replace the Geolocation API with one that reports only the fixes passed to `emitFix`. */
    useManualGps() {
      const listeners = new Map();
      let nextWatchId = 1;
      navigator.geolocation.watchPosition = (listener) => {
        listeners.set(nextWatchId, listener);
        return nextWatchId++;
      };
      navigator.geolocation.clearWatch = (watchId) => listeners.delete(watchId);
      /** Return the page's text after the fix. @param {number} latitude @param {number} accuracy */
      function emitFix(latitude, accuracy, ageSeconds = 0) {
        const position = { coords: { latitude, longitude: 121, accuracy }, timestamp: Date.now() - 1000 * ageSeconds };
        for (const listener of listeners.values()) listener(position);
        return document.body.textContent;
      }
      Object.assign(window, { emitFix });
    },
  });
}
