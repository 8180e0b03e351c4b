// The Guard's settings for a large fleet, put together by the functions that the sweep uses.
import { HOLD_LABEL } from '../../lib/argocd/annotations.js';
import { DEFAULT_SETTINGS } from '../../lib/common/settings.js';
import { type GuardSpec, guardSchema, holdsFor, scopeOf } from '../../lib/gate/guard/settings.js';
import { ownConfigMapName, readHolds } from '../../lib/gate/hold/holds.js';
import { addOldDrift, addProblem, addWaiting, noFindings } from '../../lib/gate/sweeping/report.js';
import { range } from '../support/statistics.js';
import { nameOf } from './layout.js';

/** There is one repository, one hold and one rollout for so many Applications. */
const APPLICATIONS_FOR = { repository: 50, hold: 250, rollout: 100 };
const COMMIT = 'c'.repeat(40);

export const repoUrlOf = (app: number): string =>
  `https://github.com/acme/service-${Math.floor(app / APPLICATIONS_FOR.repository)}-manifests.git`;

/** Each list in the report of its last sweep is as long as it may get. The first Application is not held. */
export function largeGuard(size: number): GuardSpec {
  const now = Date.now();
  const apps = range(0, size);
  const every = (step: number): number[] => apps.filter((app) => app % step === step - 1);
  const keyOf = (app: number): string => `argocd/${nameOf(app)}`;

  const holds = every(APPLICATIONS_FOR.hold).map((app) => ({
    metadata: { name: ownConfigMapName(keyOf(app)), namespace: 'argocd', labels: { [HOLD_LABEL]: 'true' } },
    data: { applications: keyOf(app), by: 'on-call@example.com', reason: `incident ${app}: errors since the release` },
  }));
  const rollouts = every(APPLICATIONS_FOR.rollout).map((app) => ({
    name: `rollout-${app}`,
    selector: { matchLabels: { app: `service-${app}` } },
  }));
  const findings = noFindings();
  for (const app of apps) {
    const message = `the branch release-${app % 40} is not in the repository ${repoUrlOf(0)}`;
    addProblem(findings, keyOf(app), { code: 'ref-missing', message, fix: 'correct targetRevision', effect: 'stops' });
    addWaiting(findings, { app: keyOf(app), marker: COMMIT, heads: [COMMIT], commits: [COMMIT] });
    addOldDrift(findings, keyOf(app), now - app, now);
  }
  return guardSchema.parse({
    v: 1,
    ...scopeOf(DEFAULT_SETTINGS, rollouts),
    repositories: every(APPLICATIONS_FOR.repository).map(repoUrlOf),
    holds: holdsFor(readHolds(holds, now)),
    aliveUntil: new Date(now + 3_600_000).toISOString(),
    lastSweep: { v: 1, at: now, dryRun: false, scope: DEFAULT_SETTINGS, findings },
  });
}
