// The registry of observation kinds.

import { LEAF } from "./kind-leaf.js";
import { PROFILE } from "./kind-profile.js";
import { SPECTRUM } from "./kind-spectrum.js";

/** @type {Record<KindName, Kind>} */
export const KINDS = { leaf: LEAF, profile: PROFILE, spectrum: SPECTRUM };

/** @param {string} name @returns {name is KindName} */
export const isKindName = (name) => Object.keys(KINDS).includes(name);
