import { _, createButton, createField, h } from "./dom.js";

const DETECTION_INTERVAL_MS = 200;

/**
 * Return a labelled input, with a button that fills it from a barcode if the browser has BarcodeDetector.
 * @param {string} label
 * @param {HTMLInputElement} input
 */
export function createScannerField(label, input) {
  async function fillFromBarcode() {
    input.value = (await scanBarcode()) ?? input.value;
    input.dispatchEvent(new Event("input"));
  }
  const scanButton = "BarcodeDetector" in self && createButton(_("Scan"), fillFromBarcode, "narrow");
  return h(".row", createField(label, input), scanButton);
}

async function scanBarcode() {
  const video = h("video", { autoplay: true, muted: true, playsInline: true });
  const dialog = h("dialog", video);
  dialog.append(createButton(_("Cancel"), () => dialog.close()));
  document.body.append(dialog);
  dialog.showModal();
  let stream;
  try {
    stream = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "environment" } });
    video.srcObject = stream;
    const detector = new BarcodeDetector();
    while (dialog.open && dialog.isConnected) {
      await new Promise((resolve) => setTimeout(resolve, DETECTION_INTERVAL_MS));
      const [barcode] = video.videoWidth ? await detector.detect(video) : [];
      if (barcode) return barcode.rawValue;
    }
  } catch {
    alert(_("The camera cannot read codes here. Type the code instead."));
  } finally {
    for (const track of stream?.getTracks() ?? []) track.stop();
    dialog.remove();
  }
}
