import type { SetRecord } from '../../core/application-set/record.js';
import { type Chain, type Message, setMessageFor, statusMessages } from '../../core/messages.js';
import type { RolloutState } from '../../core/rollout/rollout.js';
import type { BaseContext } from '../context.js';
import type { Stored } from '../store/collection.js';
import { reportsDue } from './reports.js';
import type { Tolerate } from './tolerate.js';

// The messages that each leg sends, so that nothing depends on a chain that has ended or a delivery that was lost.

export function lookAt({ outbox }: BaseContext, repos: string[], chain: Chain): Promise<void> {
  return outbox.send([...new Set(repos)].map((repo) => ({ ...chain, kind: 'hint', repo })));
}

export interface Unfinished {
  /** The names of the rollouts that a change is passing through. */
  staging: ReadonlySet<string>;
  states: Stored<RolloutState>[];
  sets: SetRecord[];
}

export async function remind(
  context: BaseContext,
  { staging, states, sets }: Unfinished,
  chain: Chain,
  tolerate: Tolerate,
): Promise<void> {
  const stopped = states.filter(({ value }) => value?.halted ?? value?.doubt).map(({ id }) => id);
  await context.outbox.send([
    ...[...new Set([...staging, ...stopped])].map((name): Message => ({ ...chain, kind: 'rollout', name })),
    ...sets
      .filter(({ refresh }) => refresh && !context.settings.dryRun)
      .map((record): Message => ({ ...setMessageFor(record, chain), swept: true })),
    ...statusMessages((await reportsDue(context).catch(tolerate)) ?? [], chain),
  ]);
}
