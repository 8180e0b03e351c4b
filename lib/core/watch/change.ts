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

const CHAIN_KEPT = 6;

/** For those of `files` that another file leads to. `chains` has a map for each source with `auto`. */
export function chainsOf(
  files: string[],
  chains: (ReadonlyMap<string, string[]> | undefined)[],
): { file: string; chain: string[] }[] | undefined {
  const found = files.flatMap((file) => {
    const chain = chains.map((one) => one?.get(file)).find((one) => one?.length);
    // The ends say most: where it starts, and who names the file.
    const kept = chain?.toSpliced(CHAIN_KEPT / 2, Math.max(0, chain.length - CHAIN_KEPT));
    return kept ? { file, chain: kept.map((link) => link.slice(0, PATH_LENGTH_KEPT)) } : [];
  });
  return found.length > 0 ? found : undefined;
}
