// Looks up an invitation, and exchanges it for an account on this phone.

import { fetchCampaignJson, fetchJson } from "./api.js";
import { requestSend } from "./schedule.js";
import { getAccountRange, getAccountRows, getAllRows, getSetting, setSetting, writeStores } from "./store.js";
import { refreshAccount } from "./sync.js";

/** Return the code in `text`, which is a code with any separators, or a link. @param {string} text */
export const parseCode = (text) => text.replace(/.*\//, "").replace(/[\W_]/g, "").toUpperCase();

/** @param {string | undefined} person */
const listOwnAccounts = async (person) => (await getAllRows("accounts")).filter((account) => account.person === person);

/** @param {string} code @param {Account} [currentAccount] @returns {Promise<InvitationResponse>} */
export async function fetchInvitation(code, currentAccount) {
  const accounts = currentAccount ? await listOwnAccounts(currentAccount.person) : [];
  return fetchJson("/api/v1/invitation", { json: { code, tokens: accounts.map(({ token }) => token) } });
}

/**
 * Switch to the person's account that has joined with `code`, or has `token`. Resolve to whether there is one.
 * @param {Account} currentAccount
 * @param {string} code
 * @param {string | null} [token]
 */
export async function resumeAccount(currentAccount, code, token) {
  const accounts = (await listOwnAccounts(currentAccount.person)).filter(({ isShutOut }) => !isShutOut);
  const account = accounts.find((own) => own.token === token || own.invitationCodes?.includes(code));
  if (account) await setSetting("account", account.key);
  return account !== undefined;
}

/**
 * @param {string} code
 * @param {string} name
 * @param {Account | undefined} currentAccount undefined if the person has no account on this phone
 */
export async function joinCampaign(code, name, currentAccount) {
  const person = currentAccount ? currentAccount.person : await createPersonKey(name);
  const ownAccounts = await listOwnAccounts(person);
  const id = await getJoinId(person);
  await markQueuedPractice(ownAccounts);
  const tokens = ownAccounts.map((account) => account.token);
  /** @type {JoinResponse} */
  const response = await fetchJson("/api/v1/join", { json: { code, name, id, tokens } });
  const credentials = { slug: response.campaign, token: response.token };
  /** @type {Campaign} */
  const campaign = await fetchCampaignJson(credentials, "");

  const previous = findPreviousAccount(ownAccounts, response);
  /** @type {Account} */
  const account = {
    key: previous?.key ?? crypto.randomUUID(),
    ...previous,
    selectedPlace: previous?.isPractice === response.is_practice ? previous.selectedPlace : {},
    ...credentials,
    person,
    campaign,
    name: response.name,
    isPractice: response.is_practice,
    isShutOut: false,
    isErased: false,
    delay: undefined,
    isReplacement: previous !== undefined && previous.token !== response.token && response.is_new_member,
    invitationCodes: [...(previous?.invitationCodes ?? []), code],
    cursor: undefined,
    placeCursor: undefined,
  };
  await writeStores(({ accounts, samples, settings }) => {
    accounts.put(account);
    // The server never stored the bags of a practice, so a restore would queue them again as real ones.
    if (previous?.isPractice && !account.isPractice) samples.delete(getAccountRange(account));
    settings.put(account.key, "account");
  });
  navigator.storage.persist?.();
  refreshAccount(account).catch(() => {}); // repeated at the next start
  requestSend();
}

/** Return the `Account.person` of someone without an account: undefined for the phone's first user. @param {string} name */
async function createPersonKey(name) {
  const accounts = await getAllRows("accounts");
  return accounts.length ? name : undefined;
}

/** Return the person's idempotency key, which is stored in case a response is lost. @param {string} [person] */
async function getJoinId(person) {
  const key = person === undefined ? "joining" : /** @type {const} */ (`joining/${person}`);
  const id = (await getSetting(key)) ?? crypto.randomUUID();
  await setSetting(key, id);
  return id;
}

/** A real invitation ends practice, and queued practice must not then count. @param {Account[]} accounts */
const markQueuedPractice = (accounts) =>
  writeStores(async ({ outbox }) => {
    for (const account of accounts.filter(({ isPractice }) => isPractice)) {
      for (const item of await getAccountRows(outbox, account)) {
        if (item.files) outbox.put({ ...item, fields: { ...item.fields, is_practice: true } });
        if (item.path === "/samples") outbox.delete(item.number);
      }
    }
  });

/**
 * Return the account that the membership in `response` continues, with its outbox and records. Without a matching
 * token, the old one was revoked. Real work never moves to a practice membership.
 * @param {Account[]} accounts
 * @param {JoinResponse} response
 */
function findPreviousAccount(accounts, response) {
  const sameToken = accounts.find((account) => account.token === response.token);
  if (sameToken) return sameToken;
  const isRejoin = !response.is_new_member;
  const candidates = accounts.filter(
    ({ slug, name }) => slug === response.campaign && (!isRejoin || name === response.name),
  );
  const sameMode = candidates.find((account) => account.isPractice === response.is_practice);
  return sameMode ?? candidates.find((account) => account.isPractice && isRejoin);
}
