import type { Commit, GitObject, TreeEntry } from '../../core/git/objects.js';
import type { RawObject } from './object-reader.js';

/** The values of one header of a commit or a tag. The message may hold lines that look the same. */
function header({ content }: RawObject, name: string): string[] {
  const [headers = ''] = content.toString('latin1').split('\n\n', 1);
  return headers.split('\n').flatMap((line) => (line.startsWith(`${name} `) ? line.slice(name.length + 1) : []));
}

export function parseCommit(object: RawObject): Commit {
  const seconds = header(object, 'committer')[0]?.match(/> (\d+) [+-]\d+$/)?.[1] ?? 0;
  const [tree = ''] = header(object, 'tree');
  return { tree, parents: header(object, 'parent'), committedAt: Number(seconds) * 1000 };
}

export function parseTag(object: RawObject): GitObject {
  return { type: header(object, 'type')[0] as GitObject['type'], sha: header(object, 'object')[0] ?? '' };
}

/** A stored tree is a row of: the mode, a space, the name, a NUL, and the id in binary. */
export function parseTree({ sha, content }: RawObject): TreeEntry[] {
  const entries: TreeEntry[] = [];
  for (let start = 0; start < content.length; ) {
    const space = content.indexOf(' ', start);
    const nul = content.indexOf(0, space);
    if (space < 0 || nul < 0) throw new Error(`Tree ${sha} is damaged. Run "git fsck".`);
    const mode = content.toString('latin1', start, space).padStart(6, '0');
    const type = mode === '040000' ? 'tree' : mode === '160000' ? 'commit' : 'blob';
    start = nul + 1 + sha.length / 2;
    const path = content.toString('utf8', space + 1, nul);
    entries.push({ path, mode, type, sha: content.toString('hex', nul + 1, start) });
  }
  return entries;
}

/** The output of `git ls-tree -z`. */
export function parseListing(output: string): TreeEntry[] {
  return output
    .split('\0')
    .slice(0, -1)
    .map((record) => {
      const tab = record.indexOf('\t');
      const [mode = '', type, sha = ''] = record.slice(0, tab).split(' ');
      return { path: record.slice(tab + 1), mode, type: type as TreeEntry['type'], sha };
    });
}
