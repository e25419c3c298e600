// The screens, by the first segment of the URL fragment. Each module is imported when its screen is first opened.

const loadHome = async () => (await import("./home.js")).renderHomeScreen;

/** @type {Record<string, Route>} */
export const ROUTES = {
  "": { load: loadHome, isLive: true, depth: 0 },
  amend: { load: async () => (await import("./amend.js")).renderAmendScreen },
  answer: { load: async () => (await import("./result.js")).renderResultScreen, isLive: true },
  around: { load: async () => (await import("./nearby.js")).renderNearbyScreen, depth: 0 },
  bag: { load: async () => (await import("./bag.js")).renderBagScreen },
  capture: { load: async () => (await import("./capture.js")).renderCaptureScreen },
  join: { load: async () => (await import("./join.js")).renderJoinScreen },
  "join-other": { load: async () => (await import("./join.js")).renderOtherPersonScreen },
  joined: { load: loadHome, isLive: true },
  key: { load: async () => (await import("./symptom-key.js")).renderSymptomKeyScreen, isLive: true, depth: 3 },
  "new-place": { load: async () => (await import("./new-place.js")).renderNewPlaceScreen },
  pit: { load: async () => (await import("./pit.js")).renderPitScreen, depth: 3 },
  place: { load: async () => (await import("./place.js")).renderPlaceScreen, isLive: true, depth: 1 },
  places: { load: async () => (await import("./place-index.js")).renderPlaceIndexScreen, depth: 0 },
  report: { load: async () => (await import("./report.js")).renderReportScreen },
  settings: { load: async () => (await import("./settings.js")).renderSettingsScreen, depth: 0 },
};
