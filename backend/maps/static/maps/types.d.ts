// The parts of the API's responses that the map page reads. /api/schema describes them in full.

export type Query = Record<string, string>;
export type Position = [longitude: number, latitude: number];
export type Bounds = [west: number, south: number, east: number, north: number];

export interface PageSettings {
  campaigns: [slug: string, name: string][];
  /** By slug, for the campaigns that the session's user curates. */
  consoleUrls: Record<string, string>;
  hasSession: boolean;
  baseMap: BaseMap | null;
}

export interface Term {
  kind: string;
  code: string;
  name: string;
  unit: string;
}

export interface Campaign {
  slug: string;
  time_zone: string;
  classes: Term[];
  verdicts: Record<string, string>;
}

export interface PropertyValue {
  value: number;
  unit: string;
  low?: number;
  high?: number;
  qualifier?: string;
}

export interface Horizon {
  designation?: string;
  source?: string;
  label: string | null;
  top_cm?: number;
  bottom_cm?: number;
  /** Each source is "stated" or "estimated from the photo". */
  top_source?: string;
  bottom_source?: string;
}

/** A label or a prediction. */
export interface Result {
  label?: string;
  flags?: string[];
  top?: { label: string; probability: number }[];
  horizons?: Horizon[];
  properties?: Record<string, PropertyValue>;
  overlay_url?: string;
  curves_url?: string;
}

export interface Observation {
  kind: string;
  label: Result | null;
  prediction: Result | null;
  soil_class: string;
  horizons: Horizon[];
  files: { picture_url: string | null }[];
  observed_at: string | null;
  received_at: string;
  place: string | null;
  sample: string | null;
  position_is_exact: boolean;
}

export interface SampleProperties {
  sample: string | null;
  top_cm: number | null;
  bottom_cm: number | null;
}

export interface AnalysedSample extends SampleProperties {
  place: string | null;
  position_is_exact: boolean;
  properties: Record<string, PropertyValue & { method: string }>;
}

export interface ObservationFeature {
  id: string;
  geometry: { coordinates: Position } | null;
  properties: SampleProperties & {
    kind: string;
    class: string;
    confirmed: boolean;
    observed_at: string | null;
    received_at: string;
  };
}

export interface Collection {
  id: string;
  title: string;
  extent?: { spatial: { bbox: Bounds[] } };
}

export interface ClassFraction {
  kind: string;
  label: string;
  places: number;
  share: number;
  low: number | null;
  high: number | null;
  basis: "confirmed" | "corrected" | "predicted";
}

export interface PropertyStatistics {
  property: string;
  unit: string;
  samples: number;
  mean: number;
  deviation: number | null;
  lowest: number;
  highest: number;
}

export interface Summary {
  observations: number;
  confirmed: number;
  samples: number;
  classes: ClassFraction[];
  properties: PropertyStatistics[];
}

export interface ColourStop {
  value: number;
  colour: string;
}

export interface LegendEntry {
  name: string;
  colour: string;
}

export interface SoilMap {
  id: number;
  name: string;
  version: number;
  /** The code of the soil property, if the map has the campaign's unit for it. */
  property: string | null;
  accuracy: string;
  unit: string;
  bounds: Bounds;
  legend: { classes?: LegendEntry[]; stops?: ColourStop[] };
}

export type SoilMapPrediction = { name: string; is_extrapolated: boolean } & (
  | { soil: string; probability: number }
  | PropertyValue
);

export interface SamplingPlan {
  name: string;
  points: { code: string; longitude: number; latitude: number }[];
}

/** Content for `setChildren`. Falsy values are skipped. */
export type Content = Node | string | false | null | undefined | Content[];
export type TableRow = [heading: string, text: string];

/** The operator's tiles. */
export interface BaseMap {
  url: string;
  /** HTML. */
  credit: string;
  /** Empty for raster tiles. */
  vector_layers: string[];
  minzoom: number;
  maxzoom: number;
  bounds: Bounds;
}
