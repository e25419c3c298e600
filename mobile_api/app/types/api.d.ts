// The API payloads, limited to the keys that the app reads or writes. /api/schema is the reference.

type KindName = "leaf" | "profile" | "spectrum";

interface Coordinates {
  latitude: number;
  longitude: number;
}

interface Term {
  kind: KindName;
  code: string;
  name: string;
  symptoms: string;
}

type Answers = Record<string, string | string[]>;

interface Condition {
  key: string;
  value: string;
  is_negated: boolean;
}

interface Bound {
  operator: "<" | "<=" | ">" | ">=";
  limit: number;
}

interface Question {
  key: string;
  kinds?: string[];
  text: string;
  hint?: string;
  type: string;
  is_required?: boolean;
  conditions?: Condition[][];
  bounds?: Bound[];
  choices: string[];
  choice_names: string[];
}

interface Campaign {
  name: string;
  classes: Term[];
  questions: Question[];
  instruments: string[];
  /** Names of the rejection labels, by code. */
  verdicts: Record<string, string>;
}

interface Horizon {
  label: string | null;
  /** `top` and `bottom` are fractions of the image height. */
  top: number;
  bottom: number;
  top_cm?: number;
  bottom_cm?: number;
  /** Each source is "stated" or "estimated from the photo". */
  top_source?: string;
  bottom_source?: string;
  munsell?: { colour: string | null; source?: string };
}

/** A predicted value has `low` and `high`. A lab value may have a `qualifier`, "<" or ">". */
interface PropertyValue {
  value: number;
  unit: string;
  qualifier?: string | null;
  low?: number;
  high?: number;
}

/** The keys that a prediction and a label are rendered from. Each kind uses a subset. */
interface Result {
  label?: string;
  second?: string | null;
  top?: { label: string; probability: number }[];
  likely?: string[];
  horizons?: Horizon[];
  properties?: Record<string, PropertyValue>;
}

interface Prediction extends Result {
  model: string;
  flags: string[];
  advice?: string;
}

interface Label extends Result {
  source: string;
  note: string;
}

/** A horizon as it is described in the field. */
interface DescribedHorizon {
  top_cm: number;
  bottom_cm?: number;
  designation?: string;
  label?: string;
  colour?: string;
  colour_dry?: string;
  texture?: string;
  structure?: string;
  coarse_fragments_pct?: number;
  boundary_distinctness?: string;
  boundary_topography?: string;
  attributes?: Record<string, string>;
}

/** Each mark is a fraction of the image height and its depth in cm. */
type TapeMarks = [fraction: number, depthCm: number][];

/** What an amendment can change. Null means unknown, and removes an answer. */
interface Metadata {
  latitude?: number | null;
  longitude?: number | null;
  accuracy_m?: number | null;
  place?: string | null;
  place_id?: string | null;
  sample?: string | null;
  top_cm?: number | null;
  bottom_cm?: number | null;
  depth_cm?: number | null;
  tape_marks?: TapeMarks | null;
  soil_class?: string | null;
  horizons?: DescribedHorizon[] | null;
  instrument?: string | null;
  soil_state?: string | null;
  attributes?: Record<string, Answers[string] | null>;
}

type Excluder = "sender" | "curator" | "practice";

interface Observation {
  id: string;
  kind: KindName;
  status: "incomplete" | "queued" | "answered" | "awaiting_expert" | "rejected" | "failed";
  prediction: Prediction | null;
  label: Label | null;
  advice: string;
  /** Absent from an observation that an earlier release stored. */
  advice_note?: string;
  sender_agrees: boolean | null;
  observed_at: string | null;
  received_at: string;
  place: string | null;
  sample: string | null;
  latitude: number | null;
  longitude: number | null;
  accuracy_m: number | null;
  top_cm: number | null;
  bottom_cm: number | null;
  scale: Pick<Metadata, "depth_cm" | "tape_marks"> | null;
  instrument: string;
  soil_state: string;
  attributes: Answers;
  /** The reason, or "" if it is not excluded. */
  excluded: string;
  /** These three are absent from an observation that an earlier release stored. */
  excluded_by?: Excluder | null;
  soil_class?: string;
  /** `source` is "field" for a description. */
  horizons?: (DescribedHorizon & { source: string; name?: string })[];
  flags: string[];
  files: { picture_url: string | null }[];
  missing_files: string[];
  failure: string;
}

interface ChangesResponse {
  results: Observation[];
  removed: string[];
  cursor: string;
  has_more: boolean;
  is_reset: boolean;
  is_practice: boolean;
}

interface PlaceChangesResponse {
  results: [key: number, code: string, id: string | null, latitude: number | null, longitude: number | null][];
  /** How many places the member has in all. */
  count: number;
  cursor: string;
  has_more: boolean;
  is_reset: boolean;
}

interface PlaceKeysResponse {
  /** Ascending, and inclusive. */
  ranges: [first: number, last: number][];
}

interface JoinRequest {
  code: string;
  name: string;
  id: string;
  tokens: string[];
}

interface JoinResponse {
  token: string;
  campaign: string;
  name: string;
  is_practice: boolean;
  is_new_member: boolean;
}

interface PlaceRequest extends Partial<Coordinates> {
  id?: string;
  code: string;
  farmer?: string;
  consented_at?: string;
}

interface PlaceResponse {
  id: string | null;
  code: string;
  latitude: number | null;
  longitude: number | null;
}

interface SampleRequest extends Partial<Coordinates> {
  code: string;
  place?: string;
  place_id?: string;
  top_cm?: number | null;
  bottom_cm?: number | null;
}

interface PlaceRecordResponse extends PlaceResponse {
  advice: string[];
  advice_notes: string[];
  observations: Observation[];
  samples: {
    code: string | null;
    top_cm: number | null;
    bottom_cm: number | null;
    sent_at: string | null;
    properties: Record<string, PropertyValue & { source: string; level: string | null }>;
  }[];
}

interface FeedbackRequest {
  agrees: boolean;
  label?: string;
}

interface PlannedPoint extends Coordinates {
  code: string;
}

interface SamplingPlan {
  points: PlannedPoint[];
}

type SoilMapValue = { name: string; is_extrapolated: boolean } & (
  | { soil: string; probability: number }
  | { soil?: undefined; value: number; low: number; high: number; unit: string }
);

interface RequestOptions {
  headers?: Record<string, string>;
  /** By default POST with a body, and otherwise GET. */
  method?: string;
  json?: object;
  form?: FormData;
  /** Size of the upload, which extends the timeout. */
  byteCount?: number;
  signal?: AbortSignal;
}
