// What a sweep has found. It is stored in the table and in the Guard, so that `status` needs only one of them.

import { z } from 'zod';
import { type Problem, problemSchema } from '../../common/errors.js';
import type { MetricName } from '../../common/ports.js';
import { DRIFT_POLICIES, MODES, PATH_CHOICES } from '../../common/settings.js';
import { storedObject } from '../../common/values.js';
import { storedReason } from '../migrate/reasons.js';
import { type Census, censusSchema, emptyCensus, nothingServed } from '../status/census.js';
import { undeliveredSchema } from '../webhook/missed.js';
import { deliverySchema } from '../webhook/record.js';

/** The Guard is one small object, so the lists are cut short. `omitted` says by how much. */
const MOST_PROBLEMS = 20;
const MOST_NAMES = 25;
const MOST_WAITING = 50;

/** An edit that has outlasted a weekend has probably been forgotten. */
export const OLD_DRIFT_MS = 3 * 24 * 60 * 60 * 1000;

const reportedProblem = storedObject({
  ...problemSchema.shape,
  /** `stops`: no change reaches the Application. `widens`: every commit counts as a change to it. */
  effect: z.enum(['stops', 'widens']).optional(),
  /** The sweep copied it from the table, which knows sooner when it has changed. */
  isCopy: z.boolean().optional(),
});

export type AppProblem = z.infer<typeof reportedProblem>;

/** A change in Git that has not been deployed. It is out of date once the Application has another `marker`. */
const waitingChange = storedObject({
  app: z.string(),
  marker: z.string(),
  heads: z.array(z.string()),
  /** The commits at which changes were found, oldest first. */
  commits: z.array(z.string()),
  standing: storedObject({ state: z.string(), reason: storedReason, blocker: z.string().optional() }).optional(),
});

export type WaitingChange = z.infer<typeof waitingChange>;

export const findingsSchema = storedObject({
  /** One for each cause, with the first few of its `count` Applications. */
  problems: z.array(reportedProblem.extend({ apps: z.array(z.string()), count: z.number() })),
  waiting: z.array(waitingChange),
  /** The `count` Applications whose drift was old at `asOf`, with the oldest few of them first. */
  oldDrift: storedObject({
    asOf: z.number(),
    apps: z.array(storedObject({ app: z.string(), since: z.number() })),
    count: z.number(),
  }).optional(),
  /** The cluster applies the selector, so those that it leaves out are not counted. */
  census: censusSchema.optional(),
  omitted: storedObject({ problems: z.number(), waiting: z.number() }),
});

export type Findings = z.infer<typeof findingsSchema>;

export function noFindings(): Findings {
  return { problems: [], waiting: [], census: emptyCensus(), omitted: { problems: 0, waiting: 0 } };
}

function groupFor({ problems }: Findings, { code, message, fix }: Problem): Findings['problems'][number] | undefined {
  return problems.find((group) => group.code === code && group.message === message && group.fix === fix);
}

/** Those that stop changes have room of their own, so that the others cannot crowd them out. */
function hasRoom({ problems }: Findings, { effect }: AppProblem): boolean {
  return problems.length < MOST_PROBLEMS * (effect === 'stops' ? 2 : 1);
}

export function addProblem(findings: Findings, app: string, problem: AppProblem): void {
  const group = groupFor(findings, problem);
  if (group) group.count++;
  if (group && group.apps.length < MOST_NAMES) group.apps.push(app);
  else if (!group && hasRoom(findings, problem)) findings.problems.push({ ...problem, apps: [app], count: 1 });
  else findings.omitted.problems++;
}

export function addWaiting(findings: Findings, change: WaitingChange): void {
  if (findings.waiting.length < MOST_WAITING) findings.waiting.push(change);
  else findings.omitted.waiting++;
}

export function addOldDrift(findings: Findings, app: string, since: number, asOf: number): void {
  const { apps = [], count = 0 } = findings.oldDrift ?? {};
  const oldest = [...apps, { app, since }].sort((a, b) => a.since - b.since).slice(0, MOST_NAMES);
  findings.oldDrift = { asOf, apps: oldest, count: count + 1 };
}

/** Whether drift since then was old already. It goes by the time, since not all are named. */
export function hasOldDrift(findings: Findings | undefined, since: number): boolean {
  return since + OLD_DRIFT_MS <= (findings?.oldDrift?.asOf ?? 0);
}

/** Whether it has this problem, or may be among those that are not named. */
export function hasProblem(findings: Findings | undefined, app: string, problem: AppProblem): boolean {
  if (!findings) return false;
  const group = groupFor(findings, problem);
  if (group) return group.count > group.apps.length || group.apps.includes(app);
  return findings.omitted.problems > 0 && !hasRoom(findings, problem);
}

const setGap = storedObject({ namespace: z.string(), set: z.string().optional(), cause: z.string() });

/** A namespace whose ApplicationSets could not be listed, or one set with a generator that cannot be watched. */
export type SetGap = z.infer<typeof setGap>;

/** A namespace that could not be listed. */
export const gapSchema = storedObject({ namespace: z.string(), cause: z.string() });

export const sweepReportSchema = storedObject({
  v: z.literal(1),
  at: z.number(),
  /** The time since the sweep before. */
  afterMs: z.number().optional(),
  dryRun: z.boolean(),
  paused: z.boolean().optional(),
  /** To Argo CD's API. The Guard says so too, but not in a dry run, and not everyone can read it. */
  isConnected: z.boolean().optional(),
  /** The name of the DynamoDB table. Absent for `serve`. */
  table: z.string().optional(),
  /** What the sweep could not read, while it served all else. */
  gaps: z.array(gapSchema).optional(),
  /** The repositories that it left alone, since what is left of GitHub's allowance is kept for pushes. */
  unwatched: z.array(z.string()).optional(),
  /** The refs that cannot be read. `findings` names only the first few Applications that follow each. */
  refs: z.array(storedObject({ repo: z.string(), ref: z.string(), problem: problemSchema })).optional(),
  /** The UID of the Guard, by which a command knows the installation's cluster. */
  guard: z.string().optional(),
  /** Why the guard was not in force. */
  unguarded: problemSchema.optional(),
  /** Present if it serves ApplicationSets. `troubles` are sentences about those that pushes may not reach. */
  sets: storedObject({
    gaps: z.array(setGap),
    troubles: z.array(z.string()).optional(),
    followsAny: z.boolean().optional(),
  }).optional(),
  lastDelivery: deliverySchema.optional(),
  undelivered: z.array(undeliveredSchema).optional(),
  /** The installation has no webhook. */
  isSweepAlone: z.boolean().optional(),
  findings: findingsSchema.optional(),
  /** The installation's settings. */
  scope: z
    .object({
      namespaces: z.array(z.string()),
      argocdNamespace: z.string().optional(),
      selector: z.string().optional(),
      // An earlier release had more modes.
      defaultMode: z.enum(MODES).catch('guard'),
      githubServerUrl: z.string(),
      installation: z.string().optional(),
      defaultPaths: z.enum(PATH_CHOICES).optional(),
      defaultOnDrift: z.enum(DRIFT_POLICIES).optional(),
      ignore: z.array(z.string()).optional(),
    })
    .optional(),
});

export type SweepReport = z.infer<typeof sweepReportSchema>;

/** An installation may be there for ApplicationSets alone, and a namespace that was left out may have Applications. */
export function idleProblem(
  { sets, gaps, scope }: Pick<SweepReport, 'sets' | 'gaps' | 'scope'>,
  census: Census | undefined,
): Problem | undefined {
  return census && scope && !sets?.followsAny && !gaps ? nothingServed(census, scope) : undefined;
}

export type Gauges = Partial<Record<MetricName, number>>;

/** Of two parts of the fleet together. */
export function addGauges(first: Gauges, second: Gauges): Gauges {
  const sum = { ...first };
  for (const [name, value] of Object.entries(second) as [MetricName, number][]) {
    sum[name] = name.startsWith('Oldest') ? Math.max(sum[name] ?? 0, value) : (sum[name] ?? 0) + value;
  }
  return sum;
}
