// The phone's own prediction for a leaf, which stands in until the server has made one.

import { runModel, withWorkerLock } from "./model-runner.js";
import { getModelState, loadCountingAttempts } from "./phone-model.js";
import { notifyChange, patchRow } from "./store.js";

/**
 * Return the prediction for `photos` of one plant, or null if the phone has no model or cannot run it on them.
 * The worker keeps its result for each photo, so a call during the capture makes the one after saving immediate.
 * @param {Account} account
 * @param {Blob[]} photos with none, the model is only loaded
 * @returns {Promise<PhonePrediction | null>}
 */
export async function predictPhotos(account, photos) {
  try {
    return await withWorkerLock(async () => {
      const { installed } = await getModelState(account);
      if (!installed) return null;
      await loadCountingAttempts(account, installed);
      const outputs = photos.length > 0 && (await runModel(installed, photos));
      return outputs ? buildPrediction(installed, outputs) : null;
    });
  } catch (error) {
    console.warn(error);
    return null;
  }
}

/** @param {PhoneModel} model @param {ModelOutputs} outputs @returns {PhonePrediction} */
function buildPrediction(model, { probabilities, flags }) {
  /** @param {{probability: number}} first @param {{probability: number}} second */
  const compareDescending = (first, second) => second.probability - first.probability;
  const ranked = model.classes.map((label, index) => ({ label, probability: probabilities[index] }));
  /** Classes that were merged after the training have one label. @type {Map<string, number>} */
  const totals = new Map();
  for (const { label, probability } of ranked.sort(compareDescending).slice(0, model.top_class_count)) {
    totals.set(label, (totals.get(label) ?? 0) + probability);
  }
  const top = Array.from(totals, ([label, probability]) => ({ label, probability })).sort(compareDescending);
  const isSure = top[0].probability >= model.min_confident_probability;
  const raisedFlags = model.flags.filter((flag, index) => flags[index] && !(isSure && flag === "not_sure"));
  return { model: model.name, top, flags: raisedFlags };
}

/** An edit can replace a waiting observation's photos. @param {ObservationItem} item */
const getFilesKey = (item) => item.files.map(({ name, blob }) => `${name}:${blob.size}`).join();

/**
 * Start to predict a waiting leaf that has no prediction of its present photos. Return whether one is on its way.
 * @param {Account} account
 * @param {RecordView} view
 * @param {() => void} onStored
 */
export function requestPhonePrediction(account, { id, kind, item, predictedFilesKey }, onStored) {
  if (!account.phoneModel?.installed || kind !== "leaf" || !item) return false;
  const filesKey = getFilesKey(item);
  if (filesKey === predictedFilesKey) return false;
  const photos = item.files.map((file) => file.blob);
  predictPhotos(account, photos)
    .then((phonePrediction) => patchRow("records", id, { phonePrediction, predictedFilesKey: filesKey }))
    .then(onStored)
    .then(notifyChange, console.warn); // the user may have gone on to a list
  return true;
}

/**
 * Return the phone's result, in the form of the server's, unless the server has one or the photos have changed.
 * @param {Account} account
 * @param {RecordView} view
 */
export function getPhoneResult(account, { item, observation, metadata, phonePrediction, predictedFilesKey }) {
  const isCurrent = item
    ? getFilesKey(item) === predictedFilesKey
    : observation?.status === "queued" && !observation.label && !observation.prediction;
  if (!isCurrent || !phonePrediction) return undefined;
  const texts = getAdvice(account, phonePrediction, metadata.place);
  return { prediction: phonePrediction, advice: "", advice_note: "", ...texts };
}

/**
 * Look up what the server would advise. Only the server's current model gives advice.
 * @param {Account} account
 * @param {PhonePrediction} prediction
 * @param {string | null} [placeCode]
 * @returns {AdviceTexts | undefined}
 */
function getAdvice({ phoneModel }, { model, top: [first], flags }, placeCode) {
  if (phoneModel?.offer?.name !== model) return undefined;
  const { threshold, places, has_all_places: hasAllPlaces, default: defaultTable } = phoneModel.offer.advice;
  const isListed = placeCode && Object.hasOwn(places, placeCode);
  if (placeCode && !isListed && !hasAllPlaces) return undefined;
  const table = isListed ? places[placeCode] : defaultTable;
  return first.probability > threshold && flags.length === 0 ? table.confident[first.label] : table.otherwise;
}
