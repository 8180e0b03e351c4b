/** Sizes past which pathgate refuses, each well above real use. */
export const LIMITS = {
  /** GitHub's own cap on a delivery. Lambda stops at 6 MB before pathgate sees it. */
  bodyBytes: 25 * 1024 * 1024,
  /** All the bodies that `serve` is still receiving. */
  heldBodyBytes: 64 * 1024 * 1024,
  /** Any one annotation that pathgate reads. */
  annotationLength: 16 * 1024,
  /** Items in `manifest-generate-paths`, or patterns in `pathgate/ignore`. */
  annotationItems: 256,
  /** The watched paths of all of an Application's sources together. */
  pathsLength: 48 * 1024,
  sourcesPerApplication: 32,
  /** Objects within objects in a source, as in Helm values. */
  sourceDepth: 100,
  refLength: 255,
  /** Tree entries visited for one fingerprint or one comparison. */
  treeEntries: 2_000_000,
  treeDepth: 100,
  /** With `auto`: a file that is opened, and the files that one source leads to. Past these it watches more. */
  inputBytes: 1024 * 1024,
  inputFiles: 5000,
  /** Annotated tags that point at further tags. */
  tagDepth: 10,
} as const;
