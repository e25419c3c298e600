// The files of downloaded models. Each is stored in chunks under its hash, so a broken download loses at most one.

import { fetchRange } from "./api.js";

const MODEL_CACHE_NAME = "phone-model";
export const MODEL_PATH = "/phone-models/leaf";
const CHUNK_SIZE = 2 ** 18;

export class DamagedFileError extends Error {}

/** @param {ModelFile} file */
const listChunks = ({ sha256, size }) =>
  Array.from({ length: Math.ceil(size / CHUNK_SIZE) }, (_item, index) => {
    const offset = index * CHUNK_SIZE;
    const url = `${location.origin}/model-chunks/${sha256}/${offset}`;
    return { url, sha256, offset, size: Math.min(CHUNK_SIZE, size - offset) };
  });

/** @param {ModelFile[]} files */
async function listMissingChunks(files) {
  const cache = await caches.open(MODEL_CACHE_NAME);
  const storedUrls = new Set((await cache.keys()).map((request) => request.url));
  return files.flatMap(listChunks).filter((chunk) => !storedUrls.has(chunk.url));
}

/** @param {{size: number}[]} items */
export const sumSizes = (items) => items.reduce((total, item) => total + item.size, 0);

/** @param {ModelFile[]} files */
export const countMissingBytes = async (files) => sumSizes(await listMissingChunks(files));

/**
 * Download the missing chunks of `files`, and yield the number of bytes still missing after each.
 * @param {Account} account
 * @param {ModelFile[]} files
 */
export async function* downloadFiles(account, files) {
  const cache = await caches.open(MODEL_CACHE_NAME);
  const chunks = await listMissingChunks(files);
  let missingBytes = sumSizes(chunks);
  for (const { url, sha256, offset, size } of chunks) {
    const content = await fetchRange(account, `${MODEL_PATH}/files/${sha256}`, offset, size);
    await cache.put(url, new Response(content));
    missingBytes -= size;
    yield missingBytes;
  }
}

/** Return the file's content. If it does not have its hash, delete it and throw. @param {ModelFile} file */
export async function readModelFile(file) {
  const cache = await caches.open(MODEL_CACHE_NAME);
  const urls = listChunks(file).map((chunk) => chunk.url);
  const responses = await Promise.all(urls.map((url) => cache.match(url)));
  const content = new Blob(await Promise.all(responses.map((response) => response?.arrayBuffer() ?? "")));
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", await content.arrayBuffer()));
  const sha256 = Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
  if (sha256 === file.sha256) return content;
  await Promise.all(urls.map((url) => cache.delete(url)));
  throw new DamagedFileError(`${file.name}: expected the SHA-256 ${file.sha256}, got ${sha256}`);
}

/** @param {ModelFile[]} keptFiles */
export async function deleteOtherFiles(keptFiles) {
  const cache = await caches.open(MODEL_CACHE_NAME);
  const keptUrls = new Set(keptFiles.flatMap(listChunks).map((chunk) => chunk.url));
  const otherRequests = (await cache.keys()).filter((request) => !keptUrls.has(request.url));
  await Promise.all(otherRequests.map((request) => cache.delete(request)));
}
