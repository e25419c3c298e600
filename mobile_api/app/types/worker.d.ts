// Globals of the service worker that lib.webworker lacks.

/** Prepended to worker.js by the server. */
declare const RELEASE: { version: string; files: string[] };

interface ServiceWorkerGlobalScopeEventMap {
  sync: ExtendableEvent;
}
