import type { Commit, GitObject, NamedRef, TreeListing } from './git/objects.js';
import type { OwnKind } from './kubernetes/own-kinds.js';

// The interfaces between the pipeline and the world. Adapters implement them; nothing here does I/O.

/**
 * Read access to Git. `repo` is `owner/name` in lower case.
 * Every method throws `NotFoundError` for what is missing or hidden, and `UnavailableError` for what may pass.
 */
export interface GitHost {
  /** The short name, such as `main`. */
  defaultBranch(repo: string): Promise<string>;
  /** One ref by its full name, or undefined if the host shows none. */
  ref(repo: string, name: string): Promise<GitObject | undefined>;
  /** Every ref whose full name starts with `prefix`. Unlike a missing `ref`, an empty answer can be cached. */
  refs(repo: string, prefix: string): Promise<NamedRef[]>;
  /** What an annotated tag object points at. */
  tag(repo: string, sha: string): Promise<GitObject>;
  commit(repo: string, sha: string): Promise<Commit>;
  /** `sha` names a tree, or a commit for its root tree. */
  tree(repo: string, sha: string, recursive: boolean): Promise<TreeListing>;
  /** The same for a directory of a commit. A host need not know this form, so the answer has to be checked. */
  treeAt?(repo: string, commit: string, path: string, recursive: boolean): Promise<TreeListing>;
  /** The repositories that the host will not list whole, as this or another process has found. */
  cutTrees?: { has(repo: string): Promise<boolean>; add(repo: string): void };
  blob(repo: string, sha: string): Promise<Buffer>;
  /** The hourly limit on calls of the repository's credential, and what is left of it. Undefined if none is known. */
  allowance?(repo: string): { limit: number; remaining: number } | undefined;
  /** Its trees only mimic a payload's list of files, so they do not show what a source reads. */
  isMadeUp?(repo: string): boolean;
}

export interface CommitStatus {
  context: string;
  state: 'pending' | 'success' | 'failure';
  description: string;
}

export interface CommitStatuses {
  post(repo: string, sha: string, status: CommitStatus): Promise<void>;
}

export interface PullRequest {
  isOpen: boolean;
  isFork: boolean;
  /** A commit. */
  head: string;
  /** The short name of a branch, like `defaultBranch`. */
  base: string;
  defaultBranch?: string;
}

export interface Comment {
  id: number;
  body: string;
}

/** It throws as `GitHost` does. */
export interface PullRequests {
  get(repo: string, number: number): Promise<PullRequest>;
  /** Of two commits. */
  mergeBase(repo: string, base: string, head: string): Promise<string>;
  /** The first comment of ours that starts with `marker`. */
  findComment(repo: string, number: number, marker: string): Promise<Comment | undefined>;
  /** Gives its id. After an `UnavailableError` it may be there all the same. */
  createComment(repo: string, number: number, body: string): Promise<number>;
  /** False if it is gone. */
  updateComment(repo: string, id: number, body: string): Promise<boolean>;
}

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
  /** Undefined if there is none. `cached` costs the server a third as much, and may give an older state. */
  getApplication(namespace: string, name: string, cached?: boolean): Promise<unknown>;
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

/** One of pathgate's custom resources. */
export interface OwnObject {
  metadata: ConfigMap['metadata'] & { uid?: string };
  spec: unknown;
}

/** What `hold` and `unhold` need besides. An installation has no right to either call. */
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
  /** Server-side, so fields that others have set stay. */
  apply(manifest: Manifest): Promise<void>;
  remove(id: ManifestId, selectors?: Record<string, string>): Promise<void>;
  /** As `tryPatchApplication`. */
  tryCreate(manifest: Manifest): Promise<string | undefined>;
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

export interface OutgoingMessage {
  body: string;
  /** FIFO queues only. Any text: the adapter makes it fit the service. */
  group?: string;
  /** Standard queues only. At most 900. */
  delaySeconds?: number;
}

export interface Queue {
  /** Any number of messages. Resolves once all are durable, and throws if any is not. Equal bodies are all kept. */
  send(messages: OutgoingMessage[]): Promise<void>;
}

export interface Queues {
  /** FIFO, a group for each lane of each repository. Read by plan. */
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
  'SweepsCompleted',
  'Applications',
  'ApplicationsWaiting',
  'ApplicationsUnserved',
  'OldestWaitSeconds',
  'RolloutsHalted',
  'Paused',
  'GuardMissing',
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

/** What sweep, plan and apply all work with. */
export interface Ports {
  table: Table;
  queues: Queues;
  log: Log;
  metrics: Metrics;
  clock: Clock;
}

export interface Clock {
  /** Epoch milliseconds. */
  now(): number;
}
