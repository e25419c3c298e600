/** Keeps the status of unfinished jobs current. See job_status.html. */

const POLL_INTERVAL_MS = 2000;

/** @param {HTMLElement} element */
async function updateStatus(element) {
  const response = await fetch(element.dataset.statusUrl ?? "", { redirect: "error" });
  if (!response.ok) return;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const status = /** @type {HTMLElement} */ (page.body.firstElementChild);
  if (!status.dataset.statusUrl && element.closest("[data-reloads-when-finished]")) location.reload();
  element.replaceWith(status);
}

async function pollJobs() {
  const elements = /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("[data-status-url]"));
  for (const element of document.hidden ? [] : elements) {
    await updateStatus(element).catch(() => {}); // the next poll tries again
  }
  if (elements.length) setTimeout(pollJobs, POLL_INTERVAL_MS);
}

setTimeout(pollJobs, POLL_INTERVAL_MS);
