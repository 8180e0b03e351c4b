import { type FilledStage, inState, type Member } from './stages.js';

export interface Deadline {
  member: Member;
  at: number;
}

/**
 * When each Application that is on its way will be late. A stage has a clock for each change. It runs only while
 * one of them is on its way, so that waiting for a fix or for an earlier stage uses up no time.
 */
export function deadlinesOf({ stage, members }: FilledStage, since: number, now: number): Deadline[] {
  const started = inState(members, 'moving', 'passed').sort(
    (a, b) => (a.staging.admittedAt ?? 0) - (b.staging.admittedAt ?? 0),
  );
  const clocks = new Map<string, { used: number; until: number }>();
  for (const { change, admittedAt = now, passedAt = now } of started.map(({ staging }) => staging)) {
    const { used, until } = clocks.get(change) ?? { used: 0, until: since };
    const added = Math.max(0, passedAt - Math.max(admittedAt, until));
    clocks.set(change, { used: used + added, until: Math.max(until, passedAt) });
  }
  return inState(started, 'moving').map((member) => ({
    member,
    at: now + stage.timeoutSeconds * 1000 - (clocks.get(member.staging.change)?.used ?? 0),
  }));
}
