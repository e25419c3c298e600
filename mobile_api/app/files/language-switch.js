// The control that chooses the app's language.

import { _, createField, createNote, createOption, h, setChildren } from "./dom.js";
import { catalogue, downloadCatalogue, getChosenLanguage, LANGUAGES } from "./i18n.js";
import { createIcon } from "./icons.js";
import { setSetting } from "./store.js";

/** Return a language's name in that language. @param {LanguageEntry} language */
const getLanguageName = ({ code, name, version }) =>
  name === code && version ? (new Intl.DisplayNames([code], { type: "language" }).of(code) ?? code) : name;

/** Return a notice if the app is shown in a machine translation. */
export const createTranslationNote = () =>
  catalogue.is_machine_translated &&
  h("small", _("Translated by a machine, so there may be mistakes. Advice is never translated by a machine."));

/** @param {Campaign} [campaign] the languages of its questions are offered too */
export function createLanguageSwitch(campaign) {
  const extraLanguages = (campaign?.languages ?? []).filter(
    ({ code }) => !LANGUAGES.some((other) => other.code === code),
  );
  const currentCode = getChosenLanguage() ?? catalogue.code;
  const options = [...LANGUAGES, ...extraLanguages].map((language) =>
    Object.assign(createOption(language.code, getLanguageName(language), currentCode), { lang: language.code }),
  );
  const select = h("select", options);
  const status = h(".stack");

  select.onchange = async () => {
    const code = select.value;
    select.disabled = true;
    if (await downloadCatalogue(code)) {
      await setSetting("language", code); // for requests, which the service worker sends too
      localStorage.setItem("language", code);
      location.reload();
      return;
    }
    setChildren(status, createNote(_("This language is not on the phone yet. Try again with a signal."), "error"));
    select.value = currentCode;
    select.disabled = false;
  };
  return h(".stack", createField([createIcon("globe"), " ", _("Language")], select), status, createTranslationNote());
}
