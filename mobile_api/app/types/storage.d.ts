// The rows in IndexedDB. Property names are a stored format: rows written by every release must stay readable.

/** A cached place. It never holds the farmer's name, so an erasure leaves none on a phone. */
interface Place {
  /** Client-made UUID. A place without one is identified by its code. */
  id?: string | null;
  code: string;
  latitude?: number | null;
  longitude?: number | null;
  /** Recorded by another member, so the server may not list it for this one. */
  isExternal?: boolean;
}

interface PlaceRow extends Place {
  account: string;
  /** The server's key, a number. A place that the server has not listed has its UUID, or else its `codeKey`. */
  key: number | string;
  /** The code in upper case. */
  codeKey: string;
  /** The index of its band of latitude. Absent without a position. */
  band?: number;
}

/** In degrees. */
interface Bounds {
  south: number;
  west: number;
  north: number;
  east: number;
}

/** A bag that was recorded on this phone, with or without a scan. */
interface SampleRow extends SampleRequest {
  account: string;
  codeKey: string;
  /** Epoch milliseconds. */
  time: number;
}

/** The server's record and report of a place, for use offline. */
interface CachedPlaceRecord {
  account: string;
  codeKey: string;
  record: PlaceRecordResponse;
  /** An HTML page. */
  report: string;
  /** Epoch milliseconds. */
  fetchedAt: number;
}

/** The submission fields that name a place. An empty string means none. */
type PlaceFields = { place?: string; place_id?: string };

/** One membership of a campaign. */
interface Account {
  key: string;
  slug: string;
  token: string;
  name: string;
  /** Groups the accounts of a second user of the phone. Absent for the first user. */
  person?: string;
  isPractice: boolean;
  /** The server responded 401 to `token`. */
  isShutOut?: boolean;
  /** With `isShutOut`: the member's data was erased on request. */
  isErased?: boolean;
  /** Why the latest attempt left items in the outbox. */
  delay?: SendDelay;
  /** This membership replaced one whose token was revoked. True until the notice is dismissed. */
  isReplacement?: boolean;
  campaign: Campaign;
  /** The default for the next observation of any kind. */
  selectedPlace?: PlaceFields;
  plans?: SamplingPlan[];
  hasSoilMaps?: boolean;
  cursor?: string;
  placeCursor?: string;
  /** The change feed has restarted, and has not listed every observation yet. */
  isResetting?: boolean;
}

interface SendDelay {
  cause: "network" | "server" | "limit" | "quota";
  /** Epoch milliseconds. Nothing that the cause applies to is sent automatically before then. */
  retryAt?: number;
}

interface Fix extends Coordinates {
  accuracy_m: number;
  /** When the receiver measured it, in epoch milliseconds by the phone's clock. Absent in older drafts. */
  timestamp?: number;
}

type PhotoDefect = "dark" | "blurred";

interface PreparedFile {
  blob: Blob;
  preview?: Blob;
  fault?: PhotoDefect | null;
}

interface DraftFile extends PreparedFile {
  title: string;
}

interface Draft {
  files: DraftFile[];
  fields: Record<string, string>;
  answers: Answers;
  /** When the first file was added, in epoch milliseconds. */
  takenAt?: number;
  /** The position at `takenAt`. */
  fix?: Fix;
  /** The observation that this draft replaces. It was in the outbox when the draft was opened. */
  corrects?: { id: string };
}

interface BaseOutboxItem {
  /** Auto-incremented key, which is the send order. */
  number: number;
  /** The account's key. */
  account: string;
  /** The server's error message. An item that has one is not resent automatically. */
  problem?: string | null;
  /** A request has been started, so the server may have the item even if no response came. */
  isAttempted?: boolean;
}

interface ObservationItem extends BaseOutboxItem {
  fields: { id: string; kind: KindName } & PlaceFields & Record<string, string | number | boolean>;
  files: (DraftFile & { name: string })[];
  /** Names of the files that the server still lacks. */
  missing?: string[];
  draft: Draft;
  path?: undefined;
}

interface BaseJsonItem extends BaseOutboxItem {
  fields?: undefined;
  files?: undefined;
}

interface PlaceItem extends BaseJsonItem {
  path: "/places";
  json: PlaceRequest;
}

interface SampleItem extends BaseJsonItem {
  path: "/samples";
  json: SampleRequest;
}

interface SampleDeletionItem extends BaseJsonItem {
  path: "/samples";
  method: "DELETE";
  json: Pick<SampleRequest, "code">;
}

interface FeedbackItem extends BaseJsonItem {
  path: `/observations/${string}/feedback`;
  json: FeedbackRequest;
}

interface AmendmentItem extends BaseJsonItem {
  path: `/observations/${string}/amendments`;
  json: Metadata & { id: string };
}

/** A withdrawal, or with the method DELETE its reversal. */
interface ExclusionItem extends BaseJsonItem {
  path: `/observations/${string}/exclusion`;
  method: "PUT" | "DELETE";
  json?: { reason: string };
}

/** A change to an observation. It is sent after the observation's upload and earlier changes. */
type ChangeItem = FeedbackItem | AmendmentItem | ExclusionItem;

type OutboxItem = ObservationItem | PlaceItem | SampleItem | SampleDeletionItem | ChangeItem;

interface ObservationRecord {
  id: string;
  kind: KindName;
  account: string;
  /** Epoch milliseconds. */
  time: number;
  preview?: Blob;
  /** Downloaded for an observation that has no `preview`. */
  thumbnail?: Blob;
  /** The server's latest version. Absent until the server has confirmed the upload. */
  observation?: Observation;
  /** When `observation` was last stored, in epoch milliseconds. */
  storedAt?: number;
  /** Its result has changed since the person last opened it. */
  isNew?: boolean;
  /** It was deleted or replaced after an upload had started. The row is kept, hidden, in case that upload arrives late. */
  isDeleted?: boolean;
  /** The change feed has not listed it since it restarted. */
  isUnlisted?: boolean;
}

/** A record with the outbox applied to it. It is not stored. */
interface RecordView extends ObservationRecord {
  /** "lost": it was sent, but the server was then restored from a backup that lacks it. */
  state: "waiting" | "rejected" | "sent" | "lost";
  /** The upload, while it is in the outbox. `observation` is then absent. */
  item?: ObservationItem;
  metadata: Metadata;
  exclusion?: { by: Excluder; reason: string };
  agrees: boolean | null;
  hasPendingChanges: boolean;
  rejectedChanges: ChangeItem[];
}

/** A bag with the state of its outbox item. It is not stored. */
interface SampleView extends SampleRow {
  state: "waiting" | "rejected" | "sent";
  problem?: string | null;
}

interface Settings {
  /** The current account's key. */
  account: string;
  sendsFullSize: boolean;
  /** The idempotency key of join requests. */
  [key: `joining${string}`]: string;
  [key: `draft/${string}`]: Draft;
  [key: `response/${string}`]: { etag: string; body: unknown };
}

interface StoreRows {
  accounts: Account;
  outbox: OutboxItem;
  records: ObservationRecord;
  places: PlaceRow;
  samples: SampleRow;
  placeRecords: CachedPlaceRecord;
}

type WithoutNumber<Row> = Row extends unknown ? Omit<Row, "number"> : never;

/** The methods of IDBIndex that the app calls, typed by row. */
interface RowSource<Row> {
  get(key: IDBValidKey): IDBRequest<Row | undefined>;
  getAll(query?: IDBValidKey | IDBKeyRange, count?: number): IDBRequest<Row[]>;
  getAllKeys(query?: IDBKeyRange): IDBRequest<IDBValidKey[]>;
  count(query?: IDBKeyRange): IDBRequest<number>;
}

/** The methods of IDBObjectStore that the app calls, typed by row. */
interface ObjectStore<Row> extends RowSource<Row> {
  index(name: string): RowSource<Row>;
  add(row: WithoutNumber<Row>): unknown;
  put(row: Row): unknown;
  delete(key: IDBValidKey | IDBKeyRange): unknown;
}

interface SettingsStore {
  get<Key extends keyof Settings>(key: Key): IDBRequest<Settings[Key] | undefined>;
  put<Key extends keyof Settings>(value: Settings[Key], key: Key): unknown;
  delete(key: keyof Settings | IDBKeyRange): unknown;
}

type RowStores = { [Name in keyof StoreRows]: ObjectStore<StoreRows[Name]> };

type Stores = RowStores & { settings: SettingsStore };
