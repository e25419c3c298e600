// The types of the offline map.

/** One of the member's places, or a planned point that has none yet. */
interface MapPoint extends Coordinates {
  code: string;
  place?: Place;
}

interface MapContent {
  /** Of two that overlap, only the earlier is drawn. */
  points: MapPoint[];
  fix?: Fix;
  selected?: MapPoint;
}

/** In pixels from the centre of the map. */
interface DrawnPoint {
  x: number;
  y: number;
  point: MapPoint;
}
