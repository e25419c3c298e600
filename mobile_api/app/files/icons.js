// Stroked icons on a grid of 24 by 24 units.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const CIRCLE = "M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0";

export const ICON_PATHS = {
  back: "M14 5l-7 7 7 7",
  bag: "M9 7L7 3h10l-2 4zM9 7c-3 3-5 6-5 10q0 4 4 4h8q4 0 4-4c0-4-2-7-5-10M9 13h6v4H9z",
  camera: "M3 7h4l2-3h6l2 3h4v13H3zM8.5 13a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0",
  check: "M5 13l4 4L19 7",
  clock: `${CIRCLE}M12 7v5l3 2`,
  close: "M6 6l12 12M18 6L6 18",
  download: "M12 4v11M7 11l5 5 5-5M5 20h14",
  edit: "M4 20l1-5L16 4l4 4L9 19zM14 6l4 4",
  forward: "M10 5l7 7-7 7",
  globe: `${CIRCLE}M3 12h18M12 3q-8 9 0 18 8-9 0-18`,
  home: "M4 10l8-7 8 7v10h-5v-6H9v6H4z",
  info: `${CIRCLE}M12 11v5M12 8v0`,
  leaf: "M7 17C3 9 10 4 20 4c0 10-5 17-13 13zM4 20l10-10",
  map: "M3 6l6-2 6 2 6-2v14l-6 2-6-2-6 2zM9 4v14M15 6v14",
  pit: "M4 7h16v14H4zM4 12q4-2 8 0t8 0M4 17q4-2 8 0t8 0M12 7L9 3M12 7l3-4",
  place: "M12 21c-4-4-7-7-7-11a7 7 0 0 1 14 0c0 4-3 7-7 11zM10 10a2 2 0 1 0 4 0a2 2 0 1 0-4 0",
  plus: "M12 5v14M5 12h14",
  refresh: "M20 4v5h-5M19.4 9A8 8 0 1 0 19 16",
  report: "M5 3h10l4 4v14H5zM9 12h6M9 16h6",
  scan: "M3 4v16h18M7 16c1-11 3-11 5-5s4 3 8-4",
  settings: "M4 6h16M4 12h16M4 18h16M9 3.5v5M16 9.5v5M8 15.5v5",
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
};

/** Return a decorative icon, which screen readers skip. @param {IconName} name */
export function createIcon(name) {
  const path = document.createElementNS(SVG_NAMESPACE, "path");
  path.setAttribute("d", ICON_PATHS[name]);
  const icon = document.createElementNS(SVG_NAMESPACE, "svg");
  icon.setAttribute("viewBox", "0 0 24 24");
  icon.setAttribute("class", `icon icon-${name}`);
  icon.ariaHidden = "true";
  icon.append(path);
  return icon;
}
