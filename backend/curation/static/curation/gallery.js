// The gallery's selection, hotkeys and undo history. Requests are sent one at a time, in the order of the key presses.

/** @typedef {Record<string, string>} Edit */
/** @typedef {{url: string, edit: Edit}} UndoEntry */
/** @typedef {{caption: {name: string, detail: string, state: string}, inverse: Edit | null}} EditResult */

const MAX_UNDO_COUNT = 200;

const gallery = /** @type {HTMLElement} */ (document.getElementById("gallery"));
const noteField = /** @type {HTMLInputElement} */ (document.getElementById("note"));
const statusLine = /** @type {HTMLElement} */ (document.getElementById("gallery-status"));
const excludeButton = /** @type {HTMLElement} */ (document.getElementById("exclude"));
const csrfField = /** @type {HTMLInputElement} */ (gallery.querySelector("[name=csrfmiddlewaretoken]"));
const photos = /** @type {HTMLElement[]} */ ([...gallery.querySelectorAll("[role=option]")]);
const undoStorageKey = `gallery-undo-${gallery.dataset.campaign}`; // the history outlives paging
let selectedIndex = 0;
let requestQueue = Promise.resolve();

/** @param {number} index */
function selectPhoto(index) {
  selectedIndex = Math.max(0, Math.min(index, photos.length - 1));
  for (const [photoIndex, photo] of photos.entries()) {
    photo.ariaSelected = String(photoIndex === selectedIndex);
    photo.tabIndex = photoIndex === selectedIndex ? 0 : -1;
  }
  const photo = photos[selectedIndex];
  if (!photo) return;
  photo.focus({ preventScroll: true });
  photo.scrollIntoView({ block: "nearest" });
  document.getElementById("open-photo")?.setAttribute("href", photo.dataset.pageUrl ?? "");
  updateExcludeButton();
}

function isSelectionExcluded() {
  return photos[selectedIndex]?.className === "excluded";
}

function updateExcludeButton() {
  excludeButton.lastElementChild?.replaceChildren(isSelectionExcluded() ? "Take back in" : "Exclude");
}

/** @returns {UndoEntry[]} */
function loadUndoHistory() {
  return JSON.parse(sessionStorage.getItem(undoStorageKey) ?? "[]");
}

/** @param {UndoEntry[]} entries */
function saveUndoHistory(entries) {
  sessionStorage.setItem(undoStorageKey, JSON.stringify(entries.slice(-MAX_UNDO_COUNT)));
}

/** An edit that the server refused, and that would be refused again. */
class RejectedEditError extends Error {}

/**
 * Send `edit`, and update the photo's caption if it is on this page.
 * @param {string} url
 * @param {Edit} edit
 * @returns {Promise<EditResult>}
 */
async function postEdit(url, edit) {
  const body = new URLSearchParams({ ...edit, csrfmiddlewaretoken: csrfField.value });
  const response = await fetch(url, { method: "POST", body });
  if (response.status === 400) throw new RejectedEditError((await response.json()).error);
  if (response.status === 404) throw new RejectedEditError("The observation no longer exists.");
  if (response.redirected) throw new Error("You are logged out. Reload the page.");
  if (!response.ok) throw new Error(`The server responded with status ${response.status}.`);
  /** @type {EditResult} */
  const result = await response.json();
  const photo = photos.find((candidate) => candidate.dataset.editUrl === url);
  if (photo) {
    photo.className = result.caption.state;
    photo.querySelector("strong")?.replaceChildren(result.caption.name);
    photo.querySelector("span")?.replaceChildren(result.caption.detail);
    updateExcludeButton();
  }
  return result;
}

/** @param {() => Promise<string>} request Resolves to the message to show. */
function enqueueRequest(request) {
  requestQueue = requestQueue.then(async () => {
    try {
      statusLine.textContent = await request();
    } catch (error) {
      // An alert, since the next key press would replace the status line.
      const notice = document.createElement("p");
      notice.className = "notice error";
      notice.role = "alert";
      notice.textContent = `A change was not saved. ${error instanceof Error ? error.message : error}`;
      gallery.querySelector("[role=alert]")?.remove();
      gallery.querySelector(".gallery-tools")?.append(notice);
    }
  });
}

/** @param {Edit} edit */
function editSelection(edit) {
  const url = photos[selectedIndex]?.dataset.editUrl;
  if (!url) return;
  const note = noteField.value;
  noteField.value = "";
  selectPhoto(selectedIndex + 1);
  enqueueRequest(async () => {
    const { caption, inverse } = await postEdit(url, { ...edit, note });
    if (inverse) saveUndoHistory([...loadUndoHistory(), { url, edit: inverse }]);
    return `Saved: ${caption.name}. ${caption.detail}`;
  });
}

async function undoLastEdit() {
  const history = loadUndoHistory();
  const entry = history.pop();
  if (!entry) return "There is nothing to undo.";
  try {
    const { caption } = await postEdit(entry.url, entry.edit);
    saveUndoHistory(history);
    const index = photos.findIndex((photo) => photo.dataset.editUrl === entry.url);
    if (index >= 0) selectPhoto(index);
    return `Undone${index < 0 ? ", on another page" : ""}: ${caption.name}. ${caption.detail}`;
  } catch (error) {
    if (error instanceof RejectedEditError) saveUndoHistory(history);
    throw error;
  }
}

/** @param {string} url */
async function navigateAfterRequests(url) {
  await requestQueue;
  location.assign(url);
}

/** @param {KeyboardEvent} event */
function handleKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target === noteField) {
    if (event.key === "Enter" || event.key === "Escape") selectPhoto(selectedIndex);
    return;
  }
  const columnCount = photos.filter((photo) => photo.offsetTop === photos[0]?.offsetTop).length;
  /** @type {Record<string, number>} */
  const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columnCount, ArrowDown: columnCount };
  const step = steps[event.key];
  const control = gallery.querySelector(`[aria-keyshortcuts="${CSS.escape(event.key.toLowerCase())}"]`);
  if (step !== undefined) selectPhoto(selectedIndex + step);
  else if (event.key === "Enter" && event.target === photos[selectedIndex]) openSelection();
  else if (control === noteField) noteField.focus();
  else if (control instanceof HTMLElement && !event.repeat) control.click();
  else return;
  event.preventDefault();
}

function openSelection() {
  document.getElementById("open-photo")?.click();
}

gallery.addEventListener("keydown", handleKey);
excludeButton.addEventListener("click", () => editSelection({ action: isSelectionExcluded() ? "include" : "exclude" }));
document.getElementById("undo")?.addEventListener("click", () => enqueueRequest(undoLastEdit));
for (const button of gallery.querySelectorAll("button")) {
  const { label } = button.dataset;
  if (label) button.addEventListener("click", () => editSelection({ action: "relabel", label }));
}
for (const link of gallery.querySelectorAll("a")) {
  link.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    navigateAfterRequests(link.href);
  });
}
for (const [index, photo] of photos.entries()) {
  photo.addEventListener("click", () => selectPhoto(index));
  photo.addEventListener("dblclick", openSelection);
}
selectPhoto(0);
