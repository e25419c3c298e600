// Starts, calls and stops model-worker.js. One model is loaded at a time.

import { readModelFile } from "./model-files.js";

const CALL_TIMEOUT_MS = 120_000;
const IDLE_TIMEOUT_MS = 300_000; // the worker holds about 200 MB
/** A WebAssembly module with one function that returns a 128-bit vector. The runtime needs SIMD. */
const SIMD_MODULE = "\0asm\x01\0\0\0\x01\x05\x01\x60\0\x01\x7b\x03\x02\x01\0\x0a\x08\x01\x06\0\x41\0\xfd\x0f\x0b";

/** @type {{key: string, worker: Worker, loaded: Promise<unknown>} | undefined} */
let current;
let idleTimer = 0;
/** @type {Set<(error: Error) => void>} */
const pendingRejections = new Set();

export const canRunModels = () =>
  ["WebAssembly", "Worker", "OffscreenCanvas", "DecompressionStream"].every((name) => Reflect.get(self, name)) &&
  WebAssembly.validate(Uint8Array.from(SIMD_MODULE, (character) => character.charCodeAt(0)));

/** @param {PhoneModel} model */
export const getFilesKey = (model) => model.files.map((file) => file.sha256).join();

/** @param {PhoneModel} model */
export const isModelLoaded = (model) => current?.key === getFilesKey(model);

/**
 * Run `callback` alone, so that an update does not replace the worker during a prediction, or the reverse.
 * @template Value
 * @param {() => Value | Promise<Value>} callback
 */
export const withWorkerLock = (callback) => navigator.locks.request("model-worker", callback);

export function stopWorker() {
  current?.worker.terminate();
  current = undefined;
  for (const reject of pendingRejections) reject(new Error("The model's worker was stopped."));
}

/**
 * Load `model` unless it is loaded, and run it once, so that a phone that cannot run it fails here.
 * @param {PhoneModel} model
 */
export async function loadModel(model) {
  if (!current || !isModelLoaded(model)) {
    stopWorker();
    const worker = new Worker(new URL("model-worker.js", import.meta.url), { type: "module" });
    worker.onerror = stopWorker;
    current = { key: getFilesKey(model), worker, loaded: sendFiles(worker, model) };
  }
  const { worker, loaded } = current;
  clearTimeout(idleTimer);
  idleTimer = setTimeout(stopWorker, IDLE_TIMEOUT_MS);
  await loaded;
  return worker;
}

/**
 * Return the outputs for `photos` of one plant, or undefined if the browser cannot decode one of them.
 * @param {PhoneModel} model
 * @param {Blob[]} photos
 */
export const runModel = async (model, photos) => callWorker(await loadModel(model), { photos });

/** @param {Worker} worker @param {PhoneModel} model */
async function sendFiles(worker, model) {
  try {
    const entries = await Promise.all(model.files.map(async (file) => [file.name, await readModelFile(file)]));
    const canvas = new OffscreenCanvas(320, 240);
    canvas.getContext("2d");
    await callWorker(worker, { files: Object.fromEntries(entries), photos: [await canvas.convertToBlob()] });
  } catch (error) {
    if (current?.worker === worker) stopWorker();
    throw error;
  }
}

/** @param {Worker} worker @param {WorkerRequest} request @returns {Promise<ModelOutputs | undefined>} */
async function callWorker(worker, request) {
  if (current?.worker !== worker) throw new Error("The model's worker was stopped.");
  const { port1, port2 } = new MessageChannel();
  const timer = setTimeout(stopWorker, CALL_TIMEOUT_MS);
  /** @type {(error: Error) => void} */
  let rejectCall = () => {};
  try {
    return await new Promise((resolve, reject) => {
      rejectCall = reject;
      pendingRejections.add(reject);
      port1.onmessage = ({ data }) => (data.error ? reject(new Error(data.error)) : resolve(data.outputs));
      worker.postMessage(request, [port2]);
    });
  } finally {
    pendingRejections.delete(rejectCall);
    clearTimeout(timer);
    port1.close();
  }
}
