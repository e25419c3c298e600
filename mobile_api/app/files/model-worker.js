// Runs the stages of a leaf model, which ml/leaf/phone_stages.py describes, on one thread of ONNX Runtime.

const MAX_PIXEL_COUNT = 2 ** 20; // the graph reduces any photo to at most this, more slowly than a canvas
const MAX_CACHED_PHOTO_COUNT = 10;
const PHOTOS_PREFIX = "photos/";

/** @type {Awaited<ReturnType<typeof loadModel>>} */
let model;
/** The outputs for recent photos by hash, so that each photo of a plant is encoded once. @type {Map<string, Tensors>} */
const outputsByHash = new Map();

/** @param {Blob} file */
const decompress = (file) => new Response(file.stream().pipeThrough(new DecompressionStream("gzip"))).arrayBuffer();

/** @param {Record<string, Blob>} files gzip files by name */
async function loadModel(files) {
  const script = new Blob([await decompress(files["runtime.mjs"])], { type: "text/javascript" });
  /** @type {OnnxRuntime} */
  const runtime = await import(URL.createObjectURL(script));
  runtime.env.wasm.numThreads = 1;
  runtime.env.wasm.wasmBinary = await decompress(files["runtime.wasm"]);
  /** @param {Blob} file */
  const createSession = async (file) => runtime.InferenceSession.create(await decompress(file));
  const encoder = await createSession(files.encoder);
  const network = files.network && (await createSession(files.network));
  const head = await createSession(files.head);
  runtime.env.wasm.wasmBinary = undefined;
  return { runtime, encoder, network, head };
}

/** Return the upright photo in sRGB, on black where it is transparent. @param {Blob} photo */
async function decodePhoto(photo) {
  const bitmap = await createImageBitmap(photo);
  const scale = Math.min(1, Math.sqrt(MAX_PIXEL_COUNT / (bitmap.width * bitmap.height)));
  const width = Math.round(bitmap.width * scale);
  const height = Math.round(bitmap.height * scale);
  const context = new OffscreenCanvas(width, height).getContext("2d", { alpha: false, willReadFrequently: true });
  if (!context) throw new Error(`No 2D context for a canvas of ${width}x${height} px`);
  context.imageSmoothingQuality = "high";
  context.drawImage(bitmap, 0, 0, width, height);
  bitmap.close();
  return new model.runtime.Tensor(new Uint8Array(context.getImageData(0, 0, width, height).data.buffer), [
    height,
    width,
    4,
  ]);
}

/** @param {Blob} photo @returns {Promise<Tensors>} */
async function encodePhoto(photo) {
  const hash = String(new Uint8Array(await crypto.subtle.digest("SHA-256", await photo.arrayBuffer())));
  const cachedOutputs = outputsByHash.get(hash);
  if (cachedOutputs) return cachedOutputs;
  const { crop, ...features } = await model.encoder.run({ pixels: await decodePhoto(photo) });
  const outputs = { ...features, ...(await model.network?.run({ crop })) };
  if (outputsByHash.size >= MAX_CACHED_PHOTO_COUNT) outputsByHash.delete([...outputsByHash.keys()][0]);
  outputsByHash.set(hash, outputs);
  return outputs;
}

/** @param {Blob[]} photos of one plant @returns {Promise<ModelOutputs>} */
async function classifyPhotos(photos) {
  const photoOutputs = [];
  for (const photo of photos) photoOutputs.push(await encodePhoto(photo));
  /** @type {Tensors} */
  const inputs = {};
  for (const name of Object.keys(photoOutputs[0])) {
    const values = Float32Array.from(photoOutputs.flatMap((outputs) => listValues(outputs[name])));
    inputs[PHOTOS_PREFIX + name] = new model.runtime.Tensor(values, [photos.length, values.length / photos.length]);
  }
  const { probabilities, flags } = await model.head.run(inputs);
  return { probabilities: listValues(probabilities), flags: listValues(flags) };
}

/** @param {Tensor} tensor */
const listValues = (tensor) => Array.from(tensor.data, Number);

/** @param {MessageEvent<WorkerRequest>} event */
async function handleRequest({ data: { files, photos }, ports: [port] }) {
  try {
    if (files) model = await loadModel(files);
    port.postMessage({ outputs: await classifyPhotos(photos) });
  } catch (error) {
    // createImageBitmap rejects a format that the browser cannot decode with this error.
    const isUnreadable = error instanceof DOMException && error.name === "InvalidStateError";
    port.postMessage(isUnreadable ? {} : { error: String(error) });
  }
}

// A session runs one call at a time.
let queue = Promise.resolve();
self.onmessage = (event) => {
  queue = queue.then(() => handleRequest(event));
};

export {}; // makes TypeScript treat this file as a module
