import { z } from 'zod';
import { storedObject } from '../util/stored-object.js';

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
