// The service worker. The server prepends RELEASE, the app's version and file list.

import { synchronise } from "./sync.js";

const worker = /** @type {ServiceWorkerGlobalScope & typeof globalThis} */ (self);
const CACHE_PREFIX = "spadework-"; // the downloaded model's cache lacks it, and outlives releases
const CACHE_NAME = CACHE_PREFIX + RELEASE.version;

async function cacheRelease() {
  const cache = await caches.open(CACHE_NAME);
  const cacheMode = worker.registration.active ? "no-cache" : "default"; // the HTTP cache may hold the previous release
  await cache.addAll(RELEASE.files.map((name) => new Request(name, { cache: cacheMode })));
  await worker.skipWaiting();
}

async function deleteOldCaches() {
  const oldNames = (await caches.keys()).filter((name) => name.startsWith(CACHE_PREFIX) && name !== CACHE_NAME);
  await Promise.all(oldNames.map((name) => caches.delete(name)));
  await worker.clients.claim();
}

/** @param {Request} request */
async function fetchCacheFirst(request) {
  const cached = await caches.match(request, { cacheName: CACHE_NAME, ignoreSearch: true, ignoreVary: true });
  return cached ?? fetch(request);
}

async function syncInBackground() {
  const isDone = await synchronise();
  if (!isDone) throw new Error("The outbox has unsent items."); // the browser retries a failed sync event
}

worker.addEventListener("install", (event) => event.waitUntil(cacheRelease()));
worker.addEventListener("activate", (event) => event.waitUntil(deleteOldCaches()));
worker.addEventListener("sync", (event) => event.waitUntil(syncInBackground()));
worker.addEventListener("fetch", (event) => {
  if (event.request.url.startsWith(worker.registration.scope)) event.respondWith(fetchCacheFirst(event.request));
});
