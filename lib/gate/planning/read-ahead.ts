import { LimitError, NotFoundError } from '../../common/errors.js';
import { isZeroSha } from '../../git/events.js';
import type { GitHost } from '../../git/host.js';
import type { Head } from '../../git/refs.js';
import { listsWhole } from '../../watch/changes.js';
import { childOf } from '../../watch/inputs/repo-path.js';
import type { Trees } from '../../watch/trees/trees.js';
import type { Watchers } from '../../watch/watchers.js';
import type { Hint } from '../messages.js';
import { type Cursor, fastForwards } from '../table/cursor.js';

// A delivery says where the ref should be and what changed. Git objects never change, so they can be fetched on its
// word, beside the read of the ref. That read still decides, and the trees still say what changed.

/** So few that they can all be under way at once, beside the calls for the ref, the commit and the roots. */
const MOST_GUESSES = 10;

interface Expected {
  cursor: Cursor;
  hints: Hint[];
  watchers: Watchers;
  /** The payload names a watched file. */
  stepwise: boolean;
}

/**
 * Starts to fetch what the pushes will need. Call the result with the head: if that is the pushed one, it waits for
 * them.
 */
export function readAhead(git: GitHost, trees: Trees, expected: Expected): (read: Head) => Promise<void> {
  const { cursor, hints, watchers, stepwise } = expected;
  const { head: from, bases } = cursor;
  // A requeued hint has `tracked`. Its trees have been fetched already, or could not be.
  const pushes = hints.flatMap(({ push, tracked }) => (push && tracked === undefined ? push : []));
  const to = pushes.findLast(({ after }) => !pushes.some(({ before }) => before === after))?.after;
  const isNext =
    from && to && !isZeroSha(to) && to !== from.commit && fastForwards(pushes, from, { ...from, object: to });
  if (!isNext || !bases.includes(from.commit)) return async () => undefined;

  const commits = [from.commit, to];
  const ahead = listsWhole(trees, from.commit, stepwise);
  const guessing = async (): Promise<unknown> => {
    if (ahead && !(await trees.isCut())) return undefined;
    const files = pushes.flatMap((push) => push.files ?? []);
    const guesses = guessesFor(trees, from.commit, to, files, watchers).slice(0, MOST_GUESSES);
    return Promise.all(guesses.map((guess) => trees.guess(...guess)));
  };
  if (stepwise) git.commit(trees.repo, to).catch(() => undefined);
  const outcomes = Promise.allSettled([...commits.map((commit) => trees.open(commit, '', ahead)), guessing()]);

  return async (read) => {
    for (const outcome of read.commit === to ? await outcomes : []) {
      // The commit may have been asked for before the host had it, and the comparison reports any limit itself.
      const error: unknown = outcome.status === 'rejected' ? outcome.reason : undefined;
      if (error && !(error instanceof NotFoundError || error instanceof LimitError)) throw error;
    }
  };
}

type Guessed = Parameters<Trees['guess']>;

/** The directories that a comparison will open on its way to these files. */
function guessesFor(trees: Trees, from: string, to: string, files: string[], watchers: Watchers): Guessed[] {
  const guesses = new Map<string, Guessed[]>();
  for (const file of files) {
    const isWatched = watchers.of(file).length > 0;
    let [path, parent] = ['', trees.peek(from)];
    for (const name of file.split('/').slice(0, -1)) {
      path = childOf(path, name);
      if (!isWatched && !watchers.looksInto(path)) break;
      const node = parent?.get(name);
      const whole = parent !== undefined && (node?.type !== 'tree' || trees.sizeOf(node.sha) === 'small');
      parent = node && trees.peek(node.sha);
      guesses.set(
        path,
        (whole || parent ? [to] : [to, from]).map((commit) => [commit, path, whole]),
      );
      if (whole) break;
    }
  }
  return [...guesses.values()].flat();
}
