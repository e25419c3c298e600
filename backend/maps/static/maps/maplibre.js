// The build copies MapLibre to vendor/. Its types are in maplibre.d.ts.
export * from "./vendor/maplibre-gl.mjs";
