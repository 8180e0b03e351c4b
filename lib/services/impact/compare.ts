import { LimitError } from '../../core/errors.js';
import type { GitHost } from '../../core/ports.js';
import { onConfig } from '../../core/record/on-config.js';
import { onHead, type SourceAtHead } from '../../core/record/on-head.js';
import type { AppRecord } from '../../core/record/schema.js';
import { membershipOf } from '../../core/rollout/rollout.js';
import { treesOf } from '../../pipeline/git/trees.js';
import { gitProblem } from '../../pipeline/plan/read-ref.js';
import { sourceReader } from '../../pipeline/plan/readings.js';
import type { Fleet, FleetApp } from '../fleet/fleet.js';
import { changedReason, type Impact, inOrder, unmoved, unserved, withProblem } from './impact.js';
import { placements } from './stages.js';

// Plan's own reading and decision, for Applications that are taken to be at `base`.

export interface Range {
  base: string;
  head: string;
}

/** Whether a source counts. An absent part may be anything. */
export type Concerns = (source: { repo?: string; ref?: string }) => boolean;

const LOCAL = 'local';
/** Long after the records are made, so that plan takes nothing for a stale read. */
const NOW = Number.MAX_SAFE_INTEGER;

export async function compareFleet(fleet: Fleet, git: GitHost, range: Range, concerns: Concerns): Promise<Impact[]> {
  const read = sourceReader(git, LOCAL, NOW);
  // Read by their trees, since a commit that lists no files would be taken for a failed read.
  const [base, head] = [(await git.commit(LOCAL, range.base)).tree, (await git.commit(LOCAL, range.head)).tree];
  // One listing is far cheaper than a read for each Application's directory.
  await treesOf(git, LOCAL).open(base, '', true);

  async function decide(fleetApp: FleetApp, refs: string[]): Promise<{ impact: Impact; moved?: AppRecord }> {
    const { application, config } = fleetApp;
    const idle = unserved(fleetApp, refs);
    if (idle || !application || !config) return { impact: idle ?? unmoved(fleetApp, refs) };
    const record: AppRecord = {
      ...onConfig(undefined, application, config, 0),
      ...membershipOf(fleet.rollouts, config.mode, application.metadata.labels),
      positions: config.sources.map((source) => source && { revision: base }),
    };
    const readings: (SourceAtHead | undefined)[] = [];
    for (const [index, source] of record.sources.entries()) {
      const reading = source && concerns(source) ? await read(record, index, { head, forward: true }) : undefined;
      readings.push(reading === 'too early' ? undefined : reading);
    }

    const moved = onHead(record, readings, { repo: LOCAL, now: NOW });
    const { cause, files, fileCount } = moved.target;
    if (cause !== 'changed') return { impact: { ...unmoved(fleetApp, refs), revision: range.base } };
    const positions = readings.map((reading) => {
      const fingerprint = reading?.from.fingerprint;
      return { fingerprint, ...(fingerprint?.startsWith('all:') && { ungated: true as const }) };
    });
    const reason = changedReason({ ...record, positions }, moved);
    const impact = { ...unmoved(fleetApp, refs), affected: true, reason, files, fileCount, revision: range.head };
    return { impact: moved.held ? withProblem(impact, moved.held) : impact, moved };
  }

  const results: Awaited<ReturnType<typeof decide>>[] = [];
  for (const fleetApp of fleet.apps) {
    const sources = fleetApp.follows.filter(concerns);
    if (sources.length === 0) continue;
    const refs = [...new Set(sources.flatMap(({ ref }) => ref ?? []))];
    const result = await decide(fleetApp, refs).catch((error: unknown) => {
      if (!(error instanceof LimitError)) throw error;
      return { impact: withProblem(unmoved(fleetApp, refs), gitProblem(LOCAL, error).problem) };
    });
    results.push(result);
  }
  const stages = placements(
    fleet.rollouts,
    results.flatMap(({ moved }) => moved ?? []),
  );
  return inOrder(results.map(({ impact, moved }) => ({ ...impact, ...(moved && stages.get(moved.uid)) })));
}
