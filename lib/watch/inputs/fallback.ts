import { z } from 'zod';
import { ANNOTATIONS } from '../../argocd/annotations.js';
import type { Problem } from '../../common/errors.js';
import { clipped } from '../../common/text.js';
import { storedObject } from '../../common/values.js';
import { leavesRepository } from '../../git/objects.js';
import type { Found } from './application.js';
import { type Gap, gapText } from './gaps.js';
import type { Reading } from './reading.js';
import { outermost } from './repo-path.js';

// Turns a source's inputs into what `auto` watches, and says why it watches more where they are not all known.

/** Why a source watches more than it is known to read. */
export const fallbackSchema = storedObject({
  /** A sentence. */
  cause: z.string(),
  /** If false, it watches its paths annotation and the inputs that were found. */
  whole: z.boolean(),
});

export type Fallback = z.infer<typeof fallbackSchema>;

/** Completes "it watches …". */
export function fallbackScope({ whole }: Fallback): string {
  return whole ? 'the whole repository' : 'its paths annotation and what it is known to read';
}

export function fallbackProblem(fallback: Fallback): Problem {
  const { cause, whole } = fallback;
  const watches = `it watches ${fallbackScope(fallback)}. ${cause.replace(/\.$/, '')}`;
  const fix = whole
    ? `set ${ANNOTATIONS.paths} to all that it reads and ${ANNOTATIONS.pathChoice} to annotation`
    : `set ${ANNOTATIONS.pathChoice} to annotation if ${ANNOTATIONS.paths} covers all that it reads`;
  return { code: 'inputs-unknown', message: watches, fix: `${fix}, or remove that cause` };
}

export const TOO_LARGE = "Its sources' options are over the limit, so what it reads is not known.";

export function fallbackCause(gap: Gap): string {
  return clipped(gapText(gap)).replace(/[^.…]$/, '$&.');
}

/** With these, all that it reads in its repository is still found. */
const NO_DOUBT: Gap['kind'][] = ['remote', 'bad-pattern', 'unsure-pattern'];

/** The first reason to think that the source reads more of `repo` than was found. */
export function doubtOf(gaps: Gap[], repo: string): Gap | undefined {
  const isOwn = (url: string): boolean => {
    const rest = url.toLowerCase().split(new RegExp(`[/:]${repo.replaceAll('.', '\\.')}(?![\\w-])`))[1];
    return rest !== undefined && !/\b[0-9a-f]{40}\b/.test(rest);
  };
  const url = gaps.flatMap((gap) => (gap.kind === 'remote' ? gap.urls : [])).find(isOwn);
  const gap = gaps.find(needsWholeRepository) ?? gaps.find(({ kind }) => !NO_DOUBT.includes(kind));
  return gap ?? (url === undefined ? undefined : { kind: 'own-remote', url });
}

/** An overlay can point a plugin's configuration at any file, and a paths annotation easily misses such a file. */
export function needsWholeRepository({ kind }: Gap): boolean {
  return kind === 'plugin-config';
}

/** Paths that cover all that was found. */
export function knownPaths({ readings, gaps }: Found): string[] {
  if (gaps.some(needsWholeRepository)) return [''];
  return outermost(readings.flatMap(({ watch }) => watch).filter((path) => !leavesRepository(path)));
}

/** Only a change in these can alter what is found. */
export function consultedPaths({ readings }: Found): string[] {
  return outermost(readings.flatMap(({ consulted }) => consulted).filter((path) => !leavesRepository(path)));
}

const LONGEST_CHAIN = 20;

/** For each reading, the files that lead to its inputs, from the source outwards. A long chain loses its middle. */
export function chainsIn({ readings, parents }: Found): Map<Reading | undefined, string[]> {
  const chains = new Map<Reading | undefined, string[]>();
  for (const reading of readings) {
    const { namedIn } = reading;
    const before = chains.get(parents.get(reading)) ?? [];
    const chain = namedIn === undefined || before.includes(namedIn) ? before : [...before, namedIn];
    chains.set(reading, chain.length > LONGEST_CHAIN ? chain.toSpliced(LONGEST_CHAIN / 2, 1) : chain);
  }
  return chains;
}

/** "base/db.yaml, through apps/cart/kustomization.yaml". Without a chain, the Application itself leads to the file. */
export function withChain(files: string, chain: string[] = []): string {
  return chain.length > 0 ? `${files}, through ${chain.join(' and then ')}` : files;
}

/** What one `auto` source reads, for `explain`, which cannot ask Git. */
export const readListSchema = storedObject({
  v: z.literal(1),
  /** The first `FILES_LISTED` of `count` files, by the files that lead to them. */
  groups: z.array(storedObject({ through: z.array(z.string()), files: z.array(z.string()) })),
  count: z.number(),
});

export type ReadList = z.infer<typeof readListSchema>;

const FILES_LISTED = 200;
const CHARACTERS_LISTED = 40_000;

/** `chains` has each file with the files that lead to it. */
export function readListOf(chains: ReadonlyMap<string, string[]>): ReadList {
  const groups = new Map<string, ReadList['groups'][number]>();
  let characters = 0;
  for (const [file, through] of [...chains].slice(0, FILES_LISTED)) {
    const key = through.join('\0');
    characters += file.length + (groups.has(key) ? 0 : key.length);
    if (characters > CHARACTERS_LISTED) break;
    groups.set(key, { through, files: [...(groups.get(key)?.files ?? []), file] });
  }
  return { v: 1, groups: [...groups.values()], count: chains.size };
}
