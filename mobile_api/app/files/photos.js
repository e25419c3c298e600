// Resizes a photo, and checks its exposure and sharpness while it can still be retaken.

const UPLOAD_SIZE_PX = 1600;
const PREVIEW_SIZE_PX = 640;
const TILE_SIZE_PX = 64;
const MIN_BRIGHTNESS = 55; // of 255, at the 95th percentile
const MIN_SHARPNESS = 0.3; // a linear gradient gives 0.25

/**
 * A format that the browser cannot decode, such as HEIC, is returned unchanged and without a preview.
 * @param {Blob} file
 * @param {boolean} shouldResize
 * @returns {Promise<PreparedFile>}
 */
export async function preparePhoto(file, shouldResize) {
  const bitmap = await createImageBitmap(file).catch(() => null);
  if (!bitmap) return { blob: await copyFile(file) };
  const previewContext = drawScaled(bitmap, PREVIEW_SIZE_PX);
  const needsResize = shouldResize && Math.max(bitmap.width, bitmap.height) > UPLOAD_SIZE_PX;
  const [resized, preview, fault] = await Promise.all([
    needsResize ? encodeJpeg(drawScaled(bitmap, UPLOAD_SIZE_PX), 0.85) : undefined,
    encodeJpeg(previewContext, 0.7),
    detectDefect(previewContext),
  ]);
  bitmap.close();
  return { blob: resized ?? (await copyFile(file)), preview, fault };
}

/** Copy the bytes, because the camera app may delete its file before the upload. @param {Blob} file */
export const copyFile = async (file) => new Blob([await file.arrayBuffer()]);

/** @param {CanvasRenderingContext2D} context @param {number} quality @returns {Promise<Blob | undefined>} */
const encodeJpeg = ({ canvas }, quality) =>
  new Promise((resolve) => canvas.toBlob((blob) => resolve(blob ?? undefined), "image/jpeg", quality));

/** @param {ImageBitmap} bitmap @param {number} maxSizePx */
function drawScaled(bitmap, maxSizePx) {
  const scale = Math.min(1, maxSizePx / Math.max(bitmap.width, bitmap.height));
  const canvas = document.createElement("canvas");
  canvas.width = Math.max(1, Math.round(bitmap.width * scale));
  canvas.height = Math.max(1, Math.round(bitmap.height * scale));
  const context = canvas.getContext("2d");
  if (!context) throw new Error(`No 2D context for a canvas of ${canvas.width}x${canvas.height} px`);
  context.imageSmoothingQuality = "high";
  context.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  return context;
}

/** @param {CanvasRenderingContext2D} context @returns {PhotoDefect | null} */
function detectDefect(context) {
  const { data, width, height } = context.getImageData(0, 0, context.canvas.width, context.canvas.height);
  const luma = new Uint8Array(width * height).map(
    (_zero, index) => (data[4 * index] + 2 * data[4 * index + 1] + data[4 * index + 2]) / 4,
  );
  const brightness = luma.slice().sort()[Math.floor(0.95 * luma.length)];
  if (brightness < MIN_BRIGHTNESS) return "dark";
  // Motion blur may affect one axis only.
  const sharpness = Math.min(measureSharpness(luma, width, height, 1), measureSharpness(luma, width, height, width));
  return sharpness < MIN_SHARPNESS ? "blurred" : null;
}

/**
 * Return the RMS ratio of 1 px to 4 px differences in the sharpest tile, so that a blurred background does not count.
 * @param {Uint8Array} luma
 * @param {number} width
 * @param {number} height
 * @param {number} stride 1 for horizontal differences, `width` for vertical ones
 */
function measureSharpness(luma, width, height, stride) {
  let maxRatio = 0;
  for (let top = 0; top + TILE_SIZE_PX + 4 < height; top += TILE_SIZE_PX) {
    for (let left = 0; left + TILE_SIZE_PX + 4 < width; left += TILE_SIZE_PX) {
      // The initial values offset sensor noise.
      let fineEnergy = -3 * TILE_SIZE_PX ** 2;
      let coarseEnergy = 20 * TILE_SIZE_PX ** 2;
      for (let row = top; row < top + TILE_SIZE_PX; row++) {
        const start = row * width + left;
        for (let index = start; index < start + TILE_SIZE_PX; index++) {
          fineEnergy += (luma[index + stride] - luma[index]) ** 2;
          coarseEnergy += (luma[index + 4 * stride] - luma[index]) ** 2;
        }
      }
      maxRatio = Math.max(maxRatio, Math.sqrt(Math.max(0, fineEnergy) / coarseEnergy));
    }
  }
  return maxRatio;
}
