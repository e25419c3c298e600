// The API payloads and settings that only the screens use.

interface Term {
  /** Absent from a campaign that an earlier release stored. */
  finding?: string;
}

type SoilLevel = "low" | "adequate" | "high";

interface Rating {
  property: string;
  source: "lab" | "model";
  name: string;
  level: SoilLevel | null;
  text: string;
}

interface Observation {
  /** Absent from an observation that an earlier release stored. */
  ratings?: Rating[];
}

interface Result {
  /** The observation's ratings for `properties`. The app adds them. */
  ratings?: Rating[];
}

/** The part of an observation that a result is rendered from. The phone's own result has the same form. */
type Outcome = Pick<
  Observation,
  "kind" | "status" | "prediction" | "label" | "ratings" | "advice" | "advice_note" | "flags" | "failure"
> & { isFromPhone?: boolean };

interface InvitationResponse {
  campaign_name: string;
  is_practice: boolean;
  is_rejoin: boolean;
  token: string | null;
}

interface Account {
  /** The invitation codes of this membership, so that a link is recognised offline. */
  invitationCodes?: string[];
}

interface DraftFormOptions {
  account: Account;
  kindName: KindName;
  draft: Draft;
  signal: AbortSignal;
  /** Called after every change to `draft`. */
  onChange(): void;
  /** Called before `onChange` if the user chose another place. */
  onPlaceChange?(place: Place | undefined): void;
  omitsKindInputs?: boolean;
}
