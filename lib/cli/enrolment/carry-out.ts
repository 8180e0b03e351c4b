import { setTimeout as sleep } from 'node:timers/promises';
import type { Application } from '../../core/argocd/application.js';
import type { Plan } from '../../core/enrolment/plan.js';
import { UnavailableError } from '../../core/errors.js';
import type { Cluster } from '../../core/ports.js';
import type { Problem } from '../../core/problem.js';
import { asSelected, clusterProblem } from './select.js';

/** Plans for one Application, again after each read. `written` says whether a write of this run has gone through. */
export type Planner = (app: Application, written: boolean) => Promise<Plan>;

export interface Result {
  app: string;
  outcome: 'planned' | 'done' | 'unchanged' | 'refused' | 'failed';
  change?: string;
  warnings: string[];
  problems: Problem[];
}

const ATTEMPTS = 10;
const OUTAGES = 3;
const PAUSE_MS = 50;
const LONGEST_PAUSE_SECONDS = 10;

export function resultOf(app: string, plan: Plan): Result {
  if (plan.action === 'write')
    return { app, outcome: 'planned', change: plan.change, warnings: plan.warnings, problems: [] };
  if (plan.action === 'none') return { app, outcome: 'unchanged', change: plan.change, warnings: [], problems: [] };
  const problems = plan.problems.map(({ code, message, fix }) => ({ code, message, fix }));
  return { app, outcome: 'refused', warnings: [], problems };
}

export function failure(app: string, problem: Problem): Result {
  const { code, message, fix } = problem;
  return { app, outcome: 'failed', warnings: [], problems: [{ code, message, fix }] };
}

/**
 * Writes, reads back and plans again, until the plan is that nothing is left to do.
 * So a conflict, a write whose answer was lost and a field that the server dropped all end the same way.
 */
export async function carryOut(
  cluster: Cluster,
  first: Application,
  planner: Planner,
  planned: Result,
): Promise<Result> {
  const { app } = planned;
  const { namespace, name, uid } = first.metadata;
  let current: Application | undefined = first;
  let latest = planned;
  let written = false;
  let outages = 0;
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    try {
      if (!current) {
        const object = await cluster.getApplication(namespace, name);
        const read = object === undefined ? undefined : asSelected(object);
        if (read && 'problem' in read) return failure(app, read.problem);
        if (read?.application.metadata.uid !== uid) return failure(app, GONE);
        current = read.application;
      }
      const plan = await planner(current, written);
      if (plan.action === 'none') return { ...latest, outcome: 'done' };
      if (plan.action === 'refuse') return resultOf(app, plan);
      latest = resultOf(app, plan);
      const answer = await cluster.patchApplication(
        namespace,
        name,
        current.metadata.resourceVersion ?? '',
        plan.patch,
      );
      written ||= answer === 'written';
      if (answer === 'conflict') await sleep(PAUSE_MS * attempt * Math.random());
    } catch (error) {
      if (!(error instanceof UnavailableError) || ++outages === OUTAGES) return failure(app, clusterProblem(error));
      await sleep(Math.min(error.retryAfterSeconds ?? 0.2 * outages, LONGEST_PAUSE_SECONDS) * 1000);
    }
    current = undefined;
  }
  return failure(app, UNSETTLED);
}

const GONE: Problem = {
  code: 'not-found',
  message: 'It was deleted or replaced after the plan was made.',
  fix: 'Run the command again if it is back.',
};

const UNSETTLED: Problem = {
  code: 'keeps-changing',
  message: `After ${ATTEMPTS} attempts the change has not held: something else keeps writing to it.`,
  fix: 'Make the change in whatever manages it, or run the command again.',
};
