// Injected into the field app's page by outbox_simulation.py. It calls the data layer as the screens do, and breaks
// the requests that change data.

{
  /** @param {string} name */
  const importModule = (name) => import(`${location.origin}/app/${name}.js`);
  const getAccount = async () => (await importModule("store")).getCurrentAccount();
  const sendRequest = fetch.bind(window);
  /** @type {string[]} */
  const faults = [];
  /** Each continues a request that is held. @type {(() => unknown)[]} */
  const continuations = [];
  let isReliable = false;
  const hold = () => isReliable || new Promise((resolve) => continuations.push(() => resolve(undefined)));

  window.fetch = async (url, options) => {
    if (localStorage.isDown) throw new TypeError("The link is down.");
    const fault = options?.method && options.method !== "GET" ? faults.shift() : undefined;
    if (fault === "dropped") throw new TypeError("The request was dropped.");
    if (fault === "unavailable") return Response.json({ detail: "Unavailable" }, { status: 503 });
    if (fault === "late" && /(observations|amendments)$/.test(String(url))) {
      continuations.push(() => sendRequest(url, options));
      throw new TypeError("The request timed out, and will arrive later.");
    }
    if (fault === "slow request") await hold();
    const response = await sendRequest(url, options);
    if (fault === "lost") throw new TypeError("The response was lost.");
    if (fault === "slow response") await hold();
    return response;
  };

  /** @param {string} base64 @param {number} index */
  const decodePhoto = (base64, index) => ({
    title: `${index}.jpg`,
    blob: new Blob([Uint8Array.from(atob(base64), (character) => character.charCodeAt(0))]),
  });

  /** @param {string} code of a cached place, or else of a new one */
  async function getPlaceFields(code) {
    const account = await getAccount();
    const { findPlace, toPlaceFields } = await importModule("places");
    const { queuePlace } = await importModule("outbox");
    const place = await findPlace(account, { place: code });
    return toPlaceFields(place ?? (await queuePlace(account, { code, latitude: 15.5, longitude: 121 })));
  }

  const driver = {
    /** @param {string[]} names one for each of the next requests. "none" lets one pass. */
    addFaults: (names) => faults.push(...names),

    clearFaults() {
      faults.length = 0;
      isReliable = true;
    },

    continueRequests: () => Promise.allSettled(continuations.splice(0).map((continueRequest) => continueRequest())),

    /** @param {boolean} isDown */
    setLink(isDown) {
      localStorage.isDown = isDown ? "yes" : "";
      dispatchEvent(new Event("online"));
    },

    /** @param {KindName} kind @param {string[]} photos @param {string} place @param {Record<string, string>} fields @param {Answers} answers */
    async capture(kind, photos, place, fields, answers) {
      const { queueDraft } = await importModule("drafts");
      const draft = {
        files: photos.map(decodePhoto),
        fields: { ...fields, ...(await getPlaceFields(place)) },
        answers,
      };
      return queueDraft(await getAccount(), kind, draft);
    },

    /** Open a waiting observation as a draft. Return its kind, or null if it has been sent. @param {string} id */
    async reopen(id) {
      const { item, kind, metadata } = await (await importModule("records")).getRecordView(id);
      if (!item) return null;
      const { reopenItem } = await importModule("drafts");
      await reopenItem(await getAccount(), item, metadata);
      return kind;
    },

    /** @param {KindName} kind @param {string} place @param {Answers} answers */
    async saveReopened(kind, place, answers) {
      const { loadDraft, queueDraft } = await importModule("drafts");
      const account = await getAccount();
      const draft = await loadDraft(account, kind);
      return queueDraft(account, kind, {
        ...draft,
        fields: { ...draft.fields, ...(await getPlaceFields(place)) },
        answers,
      });
    },

    /** @param {string} id @param {string} place @param {Metadata} changes */
    async amend(id, place, changes) {
      const { place_id: placeId, ...fields } = await getPlaceFields(place);
      return driver.callOutbox("amendRecord", id, { ...changes, ...fields, place_id: placeId || null });
    },

    /** @param {string} name @param {unknown[]} parameters */
    async callOutbox(name, ...parameters) {
      await (await importModule("outbox"))[name](await getAccount(), ...parameters);
    },

    /** Synchronise until the outbox has nothing left to retry. */
    async drain() {
      const { synchronise } = await importModule("sync");
      const { getAllRows } = await importModule("store");
      do await synchronise();
      while ((await getAllRows("outbox")).some((/** @type {OutboxItem} */ item) => !item.problem));
    },

    async readState() {
      const account = await getAccount();
      const records = await (await importModule("records")).listRecords(account);
      const samples = await (await importModule("place-records")).listSamples(account);
      const outbox = await (await importModule("store")).getAllRows("outbox");
      return JSON.parse(JSON.stringify({ records, samples, outbox }));
    },
  };
  Object.assign(window, { driver });
}
