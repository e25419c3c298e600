// Types of the page's modules, and the browser APIs that lib.dom lacks.

/** Content of an element. Arrays are flattened, and falsy values are skipped. */
type Child = Node | string | false | 0 | null | undefined | Child[];

/** The element type of a selector such as "a.button". */
type SelectorElement<Selector extends string> = Selector extends `${infer Tag}.${string}`
  ? SelectorElement<Tag>
  : Selector extends keyof HTMLElementTagNameMap
    ? HTMLElementTagNameMap[Selector]
    : HTMLDivElement;

type ElementProperties<Type> = Partial<Omit<Type, "style">> & { style?: Partial<CSSStyleDeclaration> };

/** The modifiers of design.css's notices and badges. */
type Level = "" | "success" | "info" | "warning" | "error";

/** "narrow" keeps a button at its content's width in a `.row`. */
type ButtonVariant = "" | "primary" | "danger" | "narrow";

type IconName = keyof typeof import("../files/icons.js").ICON_PATHS;

interface Route {
  load(): Promise<ScreenRenderer>;
  /** Rendered again when stored data changes. A screen that holds user input must not be. */
  isLive?: boolean;
  /** 0 for a tab, 1 for a place, and by default 2. Back leads to the latest screen of a lower depth. */
  depth?: number;
}

interface ScreenContext {
  account: Account;
  /** The URL fragment after its first slash, decoded. */
  argument: string;
  /** Aborted when the screen is replaced. */
  signal: AbortSignal;
  rerender: () => void;
  backUrl: string;
}

type ScreenRenderer = (context: ScreenContext) => Child | Promise<Child>;

/** Factories of form controls that are bound to a record of strings. */
interface BoundControls {
  createInput(key: string, properties: ElementProperties<HTMLInputElement>): HTMLInputElement;
  createSelect(key: string, options: [value: string, text: string][]): Child;
}

interface DraftControls extends BoundControls {
  draft: Draft;
  /** Aborted when the screen is replaced. */
  signal: AbortSignal;
  /** Call after changing `draft` directly. */
  onChange(): void;
  /** `listener` is called at once, and after a file is added or removed. */
  watchFiles(listener: (files: DraftFile[]) => void): void;
}

interface Kind {
  title: string;
  icon: IconName;
  guidance: string;
  addFileText: string;
  maxFileCount: number;
  isPhoto: boolean;
  /** Prediction flags with which the predicted classes or values are not shown. */
  invalidatingFlags: string[];
  renderInputs(controls: DraftControls, campaign: Campaign): Child;
  /** Whether a draft can be saved without a file. By default, it cannot. */
  isCompleteWithoutFile?(draft: Draft): boolean;
  /** Called after the inputs' own validation. It tells the user what is wrong, and resolves to false to stop saving. */
  validate?(draft: Draft): boolean | Promise<boolean>;
  /** Called with a draft's files whenever they change, so that the phone's own result is ready once it is saved. */
  prepareDiagnosis?(account: Account, files: Blob[]): unknown;
  formatHeadline(result: Result, campaign: Campaign): string;
  /** Return a headline if the sender described the observation in the field. */
  formatDescription?(metadata: Metadata): string | null | undefined;
  renderDescription?(record: RecordView, campaign: Campaign): Child;
  renderOverlay?(result: Result, campaign: Campaign): Child;
  renderDetails(result: Result, campaign: Campaign): Child;
}

interface PositionWatcher {
  /** Return the latest fix, or undefined if there is none or it is stale. */
  getFix(): Fix | undefined;
  isDenied: boolean;
}

declare class BarcodeDetector {
  detect(source: HTMLVideoElement): Promise<{ rawValue: string }[]>;
}

interface ServiceWorkerRegistration {
  sync?: { register(tag: string): Promise<void> };
}
