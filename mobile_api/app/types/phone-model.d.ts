// Types of the leaf model on the phone.

/** A gzip file. `sha256` and `size` are of its compressed bytes. */
interface ModelFile {
  name: string;
  sha256: string;
  size: number;
}

interface AdviceTexts {
  advice: string;
  advice_note: string;
}

interface AdviceTable {
  confident: Record<string, AdviceTexts | undefined>;
  otherwise: AdviceTexts;
}

/** See PhoneModelSerializer. */
interface PhoneModel {
  name: string;
  number: number;
  files: ModelFile[];
  classes: string[];
  flags: string[];
  top_class_count: number;
  min_confident_probability: number;
  advice: { threshold: number; default: AdviceTable; places: Record<string, AdviceTable>; has_all_places: boolean };
}

interface PhoneModelResponse {
  model?: PhoneModel | null;
  is_preparing: boolean;
}

/** Stored in the account's row. */
interface ModelState {
  /** The server's current model. */
  offer?: PhoneModel | null;
  /** The model that makes predictions. Its files were verified, and it has run on this phone. */
  installed?: PhoneModel | null;
  /** Of the offer's files. */
  missingBytes?: number;
  /** The user asked for the download, so it resumes on any network. */
  isRequested?: boolean;
  /** The user removed the model. */
  isDeclined?: boolean;
  isDownloading?: boolean;
  /** It stops automatic downloads until the offer changes. */
  problem?: "storage" | "damaged" | "unsupported" | null;
  /** Since the last load that succeeded. */
  loadAttemptCount?: number;
}

interface PhonePrediction {
  model: string;
  top: { label: string; probability: number }[];
  flags: string[];
}

interface Account {
  phoneModel?: ModelState;
}

interface ObservationRecord {
  /** Null if the phone could not make one. */
  phonePrediction?: PhonePrediction | null;
  /** Identifies the photos that `phonePrediction` is for. */
  predictedFilesKey?: string;
}

interface Navigator {
  connection?: EventTarget & { saveData?: boolean; type?: string; effectiveType?: string };
}

interface WorkerRequest {
  /** The model to load first. */
  files?: Record<string, Blob>;
  photos: Blob[];
}

interface ModelOutputs {
  probabilities: number[];
  flags: number[];
}

// The part of onnxruntime-web that model-worker.js calls.

interface Tensor {
  data: Float32Array | Uint8Array;
}

type Tensors = Record<string, Tensor>;

interface OnnxRuntime {
  env: { wasm: { numThreads: number; wasmBinary?: ArrayBuffer } };
  Tensor: new (data: Tensor["data"], dimensions: number[]) => Tensor;
  InferenceSession: { create(model: ArrayBuffer): Promise<{ run(inputs: Tensors): Promise<Tensors> }> };
}
