// The types of the pit editor.

type HorizonEnd = "top_cm" | "bottom_cm";
type DescriptionKey = Exclude<keyof DescribedHorizon, HorizonEnd | "attributes">;

/** What the editor changes. */
interface Pit {
  /** The upper mark first. A depth that has not been typed yet is not finite. */
  marks: TapeMarks | null;
  /** The depth in view, which applies only without `marks`. */
  depthCm: number | null;
  horizons: DescribedHorizon[];
  soilClass: string;
}

interface PitEditorOptions {
  campaign: Campaign;
  /** Absent if there is none, or the phone cannot show it. */
  photo?: Blob | null;
  hasFile: boolean;
  /** The server's predicted horizons. */
  proposal?: Horizon[];
  /** The server will predict horizons once the profile is saved. */
  isProposalComing?: boolean;
  onChange(): void;
}

interface PitEditorContext {
  pit: Pit;
  campaign: Campaign;
  /** Depths that were typed, not read from the photo. They do not follow the tape marks. */
  typedDepths: Set<number>;
  /** Call after changing a value. */
  update(): void;
  /** Call after adding or removing a horizon. */
  rebuild(focusIndex?: number): void;
}

interface PitEditorPart {
  content: HTMLElement;
  /** For the photo. */
  handles: HTMLElement[];
  /** Show and validate the current values. */
  refresh(): void;
}

interface HandleOptions {
  className: "tape" | "boundary";
  label: string;
  /** `position` is a fraction of the photo's height. */
  onDrag(position: number): unknown;
  /** `stepCount` is positive downwards. */
  onStep(stepCount: number): unknown;
}

interface Handle {
  element: HTMLElement;
  /** A `position` outside the photo, or NaN, hides it. */
  show(position: number, text: string): void;
}
