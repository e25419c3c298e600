// The types of catalogues.py.

interface Catalogue {
  code: string;
  direction: "ltr" | "rtl";
  is_machine_translated: boolean;
  messages: Record<string, string>;
  plurals: Record<string, { forms: string[]; indices: string }>;
}

interface LanguageEntry {
  code: string;
  name: string;
  /** Absent for a language in which only the campaign's questions are translated. */
  version?: string;
}

interface Campaign {
  /** The languages of its questions. Absent from a campaign that an earlier release stored. */
  languages?: LanguageEntry[];
}

interface Account {
  /** The value of the setting `language` when `campaign` and the observations were fetched. */
  language?: string;
}

interface Settings {
  /** The chosen language's code. Absent while the app follows the phone. */
  language: string;
}
