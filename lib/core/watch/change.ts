// What follows once a source's fingerprint differs between two commits.

const FILES_KEPT = 20;
const PATH_LENGTH_KEPT = 500;

/** Whether the paths matched no file before, either. If they did, the files that they lost say more than all others. */
export function staysUngated(ungated: boolean, earlierDigest: string | undefined): boolean {
  return ungated && earlierDigest?.startsWith('all:') !== false;
}

/** The sources that move, and with a tied one all that are tied. */
export function movingSources<T>(sources: T[], moves: (source: T) => boolean, isTied: (source: T) => boolean): T[] {
  const tiedMove = sources.some((source) => isTied(source) && moves(source));
  return sources.filter((source) => moves(source) || (tiedMove && isTied(source)));
}

/** The first few changed files of all sources, and how many there are. */
export function fileSummary(changed: string[]): { files: string[]; fileCount: number } {
  const files = [...new Set(changed)].sort();
  return { files: files.slice(0, FILES_KEPT).map((file) => file.slice(0, PATH_LENGTH_KEPT)), fileCount: files.length };
}
