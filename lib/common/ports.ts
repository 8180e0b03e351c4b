// The interfaces between the gate and the world. `hosts` implements them; nothing here does I/O.

import type { Settings } from './settings.js';

/** A JSON merge patch. */
export type Patch = { [field: string]: unknown };

export interface ApplicationChange {
  type: 'ADDED' | 'MODIFIED' | 'DELETED';
  metadata: Record<string, unknown>;
}

/** With `next`, the list can be taken up after it, also by another process. */
export type Page = unknown[] & { next?: string };

/**
 * The Kubernetes API. Objects come back unchecked, so that one malformed object fails alone.
 * Every method throws `UnavailableError` for what may pass, with the server's `Retry-After` if it sent one.
 */
export interface Cluster {
  /**
   * `from` is a page's `next`. A list that expires on the way goes on with newer objects, or else starts over, so an
   * object can come twice. None that exists all the while is missed.
   */
  listApplications(namespace: string, labelSelector?: string, from?: string): AsyncIterable<Page>;
  /** Undefined if there is none. */
  getApplication(namespace: string, name: string): Promise<unknown>;
  /**
   * Writes only if the object is still at `resourceVersion`. Throws `RejectedError` if the server refuses the content.
   * After an `UnavailableError` the write may or may not have happened.
   */
  patchApplication(
    namespace: string,
    name: string,
    resourceVersion: string,
    patch: Patch,
  ): Promise<'written' | 'conflict' | 'gone'>;
  /** Undefined if there is none. */
  getProject(namespace: string, name: string): Promise<unknown>;
  /** Undefined if there is none, or if the ApplicationSet CRD is not installed. */
  getApplicationSet(namespace: string, name: string): Promise<unknown>;
  /** As `listApplications`; nothing if the CRD is not installed. An installation has the right only with `applicationSets`. */
  listApplicationSets(namespace: string): AsyncIterable<unknown[]>;
  /** As `patchApplication`, for a patch without lists. It too needs `applicationSets`. */
  patchApplicationSet: Cluster['patchApplication'];
  /** Where the namespace's Applications stand now, for `watchApplications`. It reads none of them. */
  applicationsVersion(namespace: string): Promise<string>;
  /** What has happened since, or undefined if the server has forgotten. It takes a second, and needs `applicationSets`. */
  watchApplications(namespace: string, from: string, labelSelector?: string): Promise<ApplicationChange[] | undefined>;
  listConfigMaps(namespace: string, labelSelector: string): Promise<unknown[]>;
  /** A server-side dry run. Gives what an admission policy says against the patch, or undefined if none refuses it. */
  tryPatchApplication(namespace: string, name: string, patch: Patch): Promise<string | undefined>;
  /** Undefined if there is none, or if the kind is not installed. */
  getOwn(kind: OwnKind, namespace: string, name: string): Promise<unknown>;
  /** None if the kind is not installed. */
  listOwn(kind: OwnKind, namespace: string): Promise<unknown[]>;
  /** Creates it, or with a `resourceVersion` replaces that version. */
  putOwn(kind: OwnKind, object: OwnObject): Promise<'written' | 'conflict'>;
  deleteOwn(kind: OwnKind, object: OwnObject): Promise<'written' | 'conflict'>;
}

export interface ClusterAccess {
  cluster: Cluster;
  settings: Pick<Settings, 'argocdNamespace'>;
  clock: Clock;
}

/** The API group of pathgate's custom resources. `.internal` is reserved for private use. */
export const OWN_GROUP = 'pathgate.internal';
export const OWN_VERSION = 'v1';

/** By their plural. */
export const OWN_KINDS = { guards: 'Guard', rolloutstates: 'RolloutState' } as const;
export type OwnKind = keyof typeof OWN_KINDS;

/** One of pathgate's custom resources. */
export interface OwnObject {
  metadata: ConfigMap['metadata'] & { uid?: string };
  spec: unknown;
}

/** What `hold` and `unhold` need besides. Those on call have these rights, and an installation does not. */
export interface ConfigMapWriter {
  /** Creates it, or with a `resourceVersion` replaces that version. */
  putConfigMap(configMap: ConfigMap): Promise<'written' | 'conflict'>;
  deleteConfigMap(configMap: ConfigMap): Promise<'written' | 'conflict'>;
}

export interface ConfigMap {
  metadata: { namespace: string; name: string; resourceVersion?: string; labels?: Record<string, string> };
  data?: Record<string, string>;
}

/** Without a name, it stands for all of its kind. */
export interface ManifestId {
  apiVersion: string;
  kind: string;
  metadata: {
    name?: string;
    namespace?: string;
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
  };
}

export interface Manifest extends ManifestId {
  [field: string]: unknown;
}

/** What `install` and `uninstall` need. An installation has no right to any of it. */
export interface Administration {
  /** The API server's URL. */
  server: string;
  get(id: ManifestId): Promise<Manifest | undefined>;
  /** Undefined if the cluster does not have that kind. */
  list(kind: ManifestId, selectors: Record<string, string>): Promise<Manifest[] | undefined>;
  /** Every object of a kind, a page at a time. Throws `NotFoundError` if the cluster does not have that kind. */
  each(kind: ManifestId): AsyncIterable<unknown>;
  /** Server-side, so fields that others have set stay. */
  apply(manifest: Manifest): Promise<void>;
  remove(id: ManifestId, selectors?: Record<string, string>): Promise<void>;
  /** As `tryPatchApplication`. */
  tryCreate(manifest: Manifest): Promise<string | undefined>;
}

/** One verb on one kind of object, in RBAC's words. */
export interface Right {
  namespace: string;
  group: string;
  resource: string;
  verb: string;
  name?: string;
}

export interface RightsReview {
  /** Asks the API server whether the caller has the right. `cure` says how it gets one that it lacks. */
  review(right: Right): Promise<{ isAllowed: boolean; cure?: string }>;
}

export interface EventWriter {
  /** Does nothing if there is an Event of that name already. */
  createEvent(event: { metadata: { namespace: string; name: string } }): Promise<void>;
}

export interface Key {
  /** At most 512 bytes, like `sort`. */
  partition: string;
  sort: string;
}

export interface Item extends Key {
  /** For conditional writes. The writer chooses it. */
  version: number;
  /** At most 350,000 bytes. */
  body: string;
  /** Epoch seconds. The table may remove the item some time after; until then it is still returned. */
  expiresAt?: number;
}

export interface Query {
  /** Only sort keys that start with this. */
  prefix?: string;
  /** Only sort keys that come after this one in the order of the query. It must start with `prefix`. */
  after?: string;
  descending?: boolean;
  limit?: number;
}

/** A key-value table whose reads are all strongly consistent. */
export interface Table {
  get(key: Key): Promise<Item | undefined>;
  /** Any number of keys. The answers are in the keys' order. */
  getMany(keys: Key[]): Promise<(Item | undefined)[]>;
  /** A whole partition, ordered by the bytes of the sort key. */
  query(partition: string, query?: Query): Promise<Item[]>;
  /** With `expected`, writes only if the stored item has that version (0: there is none), and says whether it did. */
  put(item: Item, expected?: number): Promise<boolean>;
  /** With `expected`, leaves an item of another version, and says whether the key is free now. */
  delete(key: Key, expected?: number): Promise<boolean>;
}

/** An item as it was read. Writing with its `version` succeeds only if nobody has written since. */
export interface Stored<T> {
  id: string;
  version: number;
  /** Absent if there is no item, or it cannot be read. */
  value?: T;
  /** A later release wrote it. It must be left alone, so that going back a release loses nothing. */
  newer?: true;
}

/** Typed values in one partition of the table. */
export interface Collection<T> {
  get(id: string): Promise<Stored<T>>;
  getMany(ids: string[]): Promise<Stored<T>[]>;
  /** With `prefix`, those whose ids start with it. */
  all(prefix?: string): Promise<Stored<T>[]>;
  /** As `all`, for what may not fit into memory: in the order of their ids, and with no empty page. */
  pages(size?: number, after?: string): AsyncIterable<Stored<T>[]>;
  /** The stored item, or undefined if someone else wrote first. */
  replace(read: Stored<T>, value: T, expiresAt?: number): Promise<Stored<T> | undefined>;
  /** As `replace`, but writes nothing if the item says the same already. */
  save(read: Stored<T>, value: T): Promise<Stored<T> | undefined>;
  /** Reads, changes and writes until nobody is in between. `change` gives back its argument to write nothing. */
  update(id: string, change: (value: T | undefined) => T | undefined, read?: Stored<T>): Promise<Stored<T>>;
  /** False if someone else wrote first, or a later release did. */
  remove(read: Stored<T>): Promise<boolean>;
}

export interface OutgoingMessage {
  body: string;
  /** FIFO queues only. Any text: the host makes it fit the service. */
  group?: string;
  /** Standard queues only. At most 900. */
  delaySeconds?: number;
}

export interface Queue {
  /** Any number of messages. Resolves once all are queued, and throws if any is not. Equal bodies are all kept. */
  send(messages: OutgoingMessage[]): Promise<void>;
}

export interface Queues {
  /** FIFO, a group for each ref that is pushed to, and one for the sweep of each repository. Read by plan. */
  pushes: Queue;
  /** FIFO, a group for each Application, ApplicationSet, rollout or commit status. Read by apply. */
  decisions: Queue;
  /** Standard, with delays. Read by apply. */
  waits: Queue;
  /** FIFO, a group for each pull request. Read by preview, and there only with `pullRequests`. */
  previews?: Queue;
}

export type QueueName = keyof Queues;

export interface ReceivedMessage {
  id: string;
  body: string;
  queue: QueueName;
  /** The queue has handed it out before. */
  isRepeat?: boolean;
  /** The `performance.now()` at which it reached this process, if it has waited there. */
  arrivedAt?: number;
}

/** Handles a batch and returns the ids of the messages that must come again. */
export type BatchHandler = (messages: ReceivedMessage[]) => Promise<string[]>;

export interface DeadLetters {
  /** Puts a message into the dead-letter queue of the queue that it came from, where it can be redriven into `group`. */
  bury(message: ReceivedMessage, group?: string): Promise<void>;
}

export type LogFields = Record<string, unknown>;

/** `message` is always our own fixed text; users' text goes into `fields`. */
export interface Log {
  info(message: string, fields?: LogFields): void;
  warn(message: string, fields?: LogFields): void;
  error(message: string, fields?: LogFields): void;
}

export const METRIC_NAMES = [
  'DeliveriesAccepted',
  'DeliveriesRefused',
  'DeliveriesFailed',
  'WebhooksBroken',
  'SweepsCompleted',
  'Applications',
  'ApplicationsWaiting',
  'ApplicationsUnserved',
  'OldestWaitSeconds',
  'RolloutsHalted',
  'Paused',
  'GuardMissing',
  'LinksBroken',
  'ApplicationsHeld',
  'OldestHoldSeconds',
  'Decisions',
  'Writes',
  'Failures',
] as const;
export type MetricName = (typeof METRIC_NAMES)[number];

export interface Metrics {
  record(name: MetricName, value: number): void;
}

export interface Clock {
  /** Epoch milliseconds. */
  now(): number;
}

/** What sweep, plan and apply all work with. */
export interface Ports {
  table: Table;
  queues: Queues;
  log: Log;
  metrics: Metrics;
  clock: Clock;
}
