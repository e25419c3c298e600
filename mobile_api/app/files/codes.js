// Generates and recognises the codes of places and bags.

const CODE_ALPHABET = "23456789ABCDEFGHJKMNPQRSTUVWXYZ";

/** Return a random code, which no other phone is likely to generate. @param {string} prefix */
export function generateCode(prefix) {
  const bytes = crypto.getRandomValues(new Uint8Array(6));
  return `${prefix}-${Array.from(bytes, (byte) => CODE_ALPHABET[byte % CODE_ALPHABET.length]).join("")}`;
}

/** Return what the app and the server append to a place's code if another place has it. @param {string} id */
export const getCollisionSuffix = (id) => `-${id.slice(0, 4).toUpperCase()}`;
