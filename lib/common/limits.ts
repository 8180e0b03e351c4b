// The limits on what pathgate reads and stores.

/** Sizes past which pathgate refuses, each well above real use. */
export const LIMITS = {
  /** GitHub's own cap on a delivery. Lambda stops at 6 MB before pathgate sees it. */
  bodyBytes: 25 * 1024 * 1024,
  /** All the bodies that `serve` is still receiving. */
  heldBodyBytes: 64 * 1024 * 1024,
  /** One answer from Argo CD's API. A comparison holds each resource four times. */
  argoAnswerBytes: 64 * 1024 * 1024,
  /** Any one annotation that pathgate reads. */
  annotationLength: 16 * 1024,
  /** Items in `manifest-generate-paths`, or patterns in `pathgate/ignore`. */
  annotationItems: 256,
  /** The watched paths of all of an Application's sources together. */
  pathsLength: 48 * 1024,
  sourcesPerApplication: 32,
  /** Objects within objects in a source, as in Helm values. */
  sourceDepth: 100,
  /** Lists and maps within each other in any YAML, with its aliases expanded. */
  yamlDepth: 200,
  /** The values that YAML's aliases may add for each character of the file, beyond 1,000. A text counts one for each 32 characters. */
  aliasValues: 2,
  refLength: 255,
  /** Tree entries visited for one fingerprint or one comparison. */
  treeEntries: 2_000_000,
  treeDepth: 100,
  /** A file that `auto` has to open. Past this, the source watches more. */
  inputBytes: 1024 * 1024,
  /** All the work of reading one source: about 20,000 files, 2,000 kustomizations, 1 MB of YAML or 3 MB of templates. */
  readingSteps: 5_000_000,
  /** Annotated tags that point at further tags. */
  tagDepth: 10,
  /** The Applications of one ApplicationSet, and the results of any one of its generators. */
  generatedApplications: 20_000,
  /** Characters in a template, in what it gives, or in any value on the way. */
  templateLength: 1024 * 1024,
  /** Blocks and brackets in a template, groups in a regular expression, or objects within objects in a set. */
  templateDepth: 100,
  templateVariables: 256,
  /** A Git generator's path, or a regular expression. */
  patternLength: 1024,
  /** The pairs of repository and revision that one set reads. A matrix can make them from parameters. */
  generatorRevisions: 100,
  /** All the work for one ApplicationSet: about 20,000 simple Applications, or 4,000 with a file, a merge and a patch each. */
  expansionSteps: 20_000_000,
  /** One preview, and the heap of the process that makes previews. */
  previewSeconds: 120,
  previewMegabytes: 1536,
} as const;

/** The body of one table item. DynamoDB allows 400 KB for the whole item. */
export const BODY_BYTES = 350_000;

/** How many invocations the stack's queues may cause at once. */
export const CONCURRENCY = {
  /** Unless `maxConcurrentWrites` is set. */
  writes: 10,
  /** Keeps well under GitHub's limit of 100 calls at once. */
  plans: 5,
  /** Lambda's least. */
  previews: 2,
} as const;
