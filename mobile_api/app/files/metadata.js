// Converts an observation's metadata between its three forms: an upload's fields, the server's response, and amendments.

const TEXT_KEYS = ["place", "place_id", "sample", "soil_class", "instrument", "soil_state"];
const NUMBER_KEYS = ["latitude", "longitude", "accuracy_m", "top_cm", "bottom_cm", "depth_cm"];
const JSON_KEYS = ["tape_marks", "horizons", "attributes"];
/** The keys of a response's horizon that a description may have. */
const HORIZON_KEYS = [
  ...["top_cm", "bottom_cm", "designation", "label", "colour", "colour_dry", "texture", "structure"],
  ...["coarse_fragments_pct", "boundary_distinctness", "boundary_topography", "attributes"],
];

/** Parse the fields of a draft or an upload. An empty one becomes null. @param {Record<string, unknown>} fields @returns {Metadata} */
export function fromFormFields(fields) {
  const entries = Object.entries(fields).flatMap(([key, value]) => {
    if (![...TEXT_KEYS, ...NUMBER_KEYS, ...JSON_KEYS].includes(key)) return [];
    if (value === "") return [[key, null]];
    if (NUMBER_KEYS.includes(key)) return [[key, Number(value)]];
    return [[key, JSON_KEYS.includes(key) ? JSON.parse(String(value)) : value]];
  });
  return Object.fromEntries(entries);
}

/** The inverse of `fromFormFields`. @param {Metadata} metadata @returns {Record<string, string>} */
export function toFormFields(metadata) {
  const entries = Object.entries(metadata).map(([key, value]) => {
    if (value === null || value === undefined) return [key, ""];
    return [key, JSON_KEYS.includes(key) ? JSON.stringify(value) : String(value)];
  });
  return Object.fromEntries(entries);
}

/** @param {Observation} observation @returns {Metadata} */
export function fromObservation(observation) {
  const described = (observation.horizons ?? []).filter(({ source }) => source === "field");
  const horizons = described.map((horizon) => pickKeys(horizon, HORIZON_KEYS));
  return {
    ...pickKeys(observation, [...TEXT_KEYS, ...NUMBER_KEYS, "attributes"]),
    ...observation.scale,
    horizons: horizons.length ? /** @type {DescribedHorizon[]} */ (horizons) : null,
  };
}

/** @param {object} source @param {string[]} keys @returns {object} */
const pickKeys = (source, keys) => Object.fromEntries(Object.entries(source).filter(([key]) => keys.includes(key)));

/**
 * Apply `changes` as the server does: a place's code replaces its UUID, and either form of scale replaces both.
 * @param {Metadata} metadata
 * @param {Metadata} changes
 * @returns {Metadata}
 */
export function applyAmendment(metadata, changes) {
  const answers = Object.entries({ ...metadata.attributes, ...changes.attributes });
  return {
    ...metadata,
    ...("place" in changes && { place_id: null }),
    ...(("depth_cm" in changes || "tape_marks" in changes) && { depth_cm: null, tape_marks: null }),
    ...changes,
    attributes: Object.fromEntries(answers.filter(([, answer]) => answer !== null)),
  };
}
