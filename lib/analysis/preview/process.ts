// Anyone with a branch chooses what a preview reads, so a child process reads it, under a cap on time and memory.
// The parent keeps the comment, and so can say that there is no preview. A thread would not do: when one runs out of
// memory, V8 may end the whole process.

import { fork } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { inTime } from '../../common/deadline.js';
import { LimitError, UnavailableError } from '../../common/errors.js';
import { LIMITS } from '../../common/limits.js';
import type { ReceivedMessage } from '../../common/ports.js';
import { type PlanContext, planContext, type Wiring } from '../../gate/context.js';
import { githubForPreviews, type PreviewGitHubOptions } from '../../git/github/pull-requests.js';
import { connect } from '../../hosts/channel.js';
import { type CommentContext, handlePreviews, previewContext } from './comment.js';
import type { PreviewContext } from './preview.js';

type ParentWiring = Wiring & Pick<PlanContext, 'deadLetters'>;
type Parent = ParentWiring & Pick<PreviewGitHubOptions, 'auth'>;
type Child = Pick<CommentContext, 'previewOf'>;
/** The child's one argument. */
type Setup = Pick<Wiring, 'settings'> & Pick<PreviewGitHubOptions, 'apiUrl'>;

export interface IsolatedPreviews {
  /** One batch at a time. No preview starts after `deadline`. */
  handle(batch: ReceivedMessage[], deadline?: number): Promise<string[]>;
  /** Fails the preview that is under way, and all later ones. */
  stop(): void;
}

/** `program` calls `answerPreviews`. It is started for the first preview, and kept for its caches. */
export function isolatedPreviews(
  program: URL,
  wiring: ParentWiring,
  github: PreviewGitHubOptions,
  limits: { seconds: number; megabytes: number } = {
    seconds: LIMITS.previewSeconds,
    megabytes: LIMITS.previewMegabytes,
  },
): IsolatedPreviews {
  const auth: Parent['auth'] = (repo, refused) => github.auth(repo, refused);
  const setup: Setup = { settings: wiring.settings, apiUrl: github.apiUrl };
  const stopping = new AbortController();
  let running: ReturnType<typeof start> | undefined;

  function start(): { child: Child; ended: AbortController } {
    const ended = new AbortController();
    const forked = fork(fileURLToPath(program), [JSON.stringify(setup)], {
      execArgv: [...process.execArgv, `--max-old-space-size=${limits.megabytes}`],
      serialization: 'advanced',
      signal: ended.signal,
      killSignal: 'SIGKILL',
    });
    const memory = `It may use ${limits.megabytes} MB of memory.`;
    forked
      .on('error', ({ message }) => ended.abort(new UnavailableError(`The preview's process failed: ${message}.`)))
      .on('exit', (code, signal) =>
        ended.abort(new LimitError(`The preview's process ended (${signal ?? code}). ${memory}`)),
      );
    // A message fails only if the child has ended, which 'exit' reports.
    const child = connect<Child>(forked, (message) => forked.send(message, () => undefined), { ...wiring, auth });
    return { child, ended };
  }

  const previewOf: Child['previewOf'] = (...asked) =>
    inTime(
      limits.seconds * 1000,
      (timeUp) =>
        new Promise((resolve, reject) => {
          stopping.signal.throwIfAborted();
          if (!running || running.ended.signal.aborted) running = start();
          const { child, ended } = running;
          timeUp.onabort = () => ended.abort(new LimitError(`The preview was ended after ${limits.seconds} seconds.`));
          ended.signal.onabort = () => reject(ended.signal.reason);
          child.previewOf(...asked).then(resolve, reject);
        }),
    );

  const { git, pullRequests } = githubForPreviews(github);
  const context = { ...planContext({ ...wiring, git }), pullRequests, previewOf };
  return {
    handle: (batch, deadline) => handlePreviews({ ...context, deadline }, batch),
    stop() {
      stopping.abort(new UnavailableError('pathgate is stopping.'));
      running?.ended.abort(stopping.signal.reason);
    },
  };
}

/** The child's side. It calls GitHub, the cluster and Argo CD itself, and all else through its parent. */
export function answerPreviews(own: Pick<PreviewContext, 'cluster' | 'argo'>): void {
  const { settings, apiUrl }: Setup = JSON.parse(process.argv[2] ?? '');
  const offered: Child = { previewOf: (...asked) => context.previewOf(...asked) };
  const parent = connect<Parent>(process, (message) => process.send?.(message), offered);
  const { table, queues, deadLetters, log, metrics, auth } = parent;
  const github = githubForPreviews({ apiUrl, serverUrl: settings.githubServerUrl, auth, table });
  const context = previewContext({
    ...own,
    ...github,
    settings,
    table,
    queues,
    deadLetters,
    log,
    metrics,
    clock: Date,
  });
  process.on('disconnect', () => process.exit());
}
