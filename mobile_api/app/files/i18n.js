// Translation. The catalogue is read synchronously, because modules translate their constants when they load.

/** The periodic part of a plural table starts at this count: see catalogues.py. */
const PLURAL_PERIOD = 100;
/** @type {Catalogue} */
const ENGLISH = { code: "en", direction: "ltr", is_machine_translated: false, messages: {}, plurals: {} };

/** @param {string} id */
const readEmbeddedJson = (id) => JSON.parse(document.getElementById(id)?.textContent ?? "null");

/** The catalogue for the phone's language, which the server embeds in the page. @type {Catalogue} */
const embeddedCatalogue = readEmbeddedJson("catalogue") ?? ENGLISH;
/** The languages that have a catalogue. @type {LanguageEntry[]} */
export const LANGUAGES = readEmbeddedJson("languages") ?? [];

/** Return the code that the user chose, or null if the app follows the phone. */
export const getChosenLanguage = () => localStorage.getItem("language");

/** @param {string} code @returns {(Catalogue & {version: string}) | null} */
const readStoredCatalogue = (code) => JSON.parse(localStorage.getItem(`catalogue/${code}`) ?? "null");

/** A language in which only questions are translated gets English. @param {string | null} code */
function selectCatalogue(code) {
  if (!code || code === embeddedCatalogue.code) return embeddedCatalogue;
  return readStoredCatalogue(code) ?? ENGLISH;
}

export const catalogue = selectCatalogue(getChosenLanguage());

/** The locale for `Intl`: the phone's regional variant of the app's language, if it has one. */
export const LOCALE = navigator.languages.find((locale) => locale.startsWith(`${catalogue.code}-`)) ?? catalogue.code;

document.documentElement.lang = catalogue.code;
document.documentElement.dir = catalogue.direction;

/** @param {string} text @param {Record<string, string | number>} values */
const interpolate = (text, values) =>
  text.replace(/%\((\w+)\)s/g, (_match, name) => `${values[name]?.toLocaleString(LOCALE)}`);

/**
 * Translate `text` and interpolate %(name)s. assets.py extracts the calls that have a string literal.
 * @param {string} text
 * @param {Record<string, string | number>} values numbers are formatted for the language
 */
export const _ = (text, values = {}) => interpolate(catalogue.messages[text] ?? text, values);

/**
 * Translate the form for the integer `count`, and interpolate %(count)s and `values`.
 * @param {string} singular
 * @param {string} plural
 * @param {number} count
 * @param {Record<string, string | number>} values
 */
export function ngettext(singular, plural, count, values = {}) {
  const table = catalogue.plurals[singular];
  const index = count < PLURAL_PERIOD ? count : PLURAL_PERIOD + (count % PLURAL_PERIOD);
  const englishText = count === 1 ? singular : plural;
  return interpolate(table?.forms[Number(table.indices[index])] ?? englishText, { count, ...values });
}

/**
 * Download the catalogue of the language `code`, unless its current version is on the phone.
 * @param {string} code
 * @returns {Promise<boolean>} whether the language is available, in any version
 */
export async function downloadCatalogue(code) {
  const version = LANGUAGES.find((language) => language.code === code)?.version;
  const stored = readStoredCatalogue(code);
  if (!version || code === ENGLISH.code || stored?.version === version) return true;
  try {
    const downloaded = code === embeddedCatalogue.code ? embeddedCatalogue : await fetchCatalogue(code);
    localStorage.setItem(`catalogue/${code}`, JSON.stringify({ ...downloaded, version }));
    return true;
  } catch {
    return stored !== null;
  }
}

/** @param {string} code @returns {Promise<Catalogue>} */
async function fetchCatalogue(code) {
  const response = await fetch(`catalogues/${code}.json`, { redirect: "error" });
  if (!response.ok) throw new Error(`Expected status 200 for the catalogue ${code}, got ${response.status}.`);
  return response.json();
}
