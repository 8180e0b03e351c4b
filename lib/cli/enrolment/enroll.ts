import type { Application } from '../../core/argocd/application.js';
import { asEnrolled, defaultEnrolmentMode, type EnrolmentMode, planEnrolment } from '../../core/enrolment/enroll.js';
import type { Problem } from '../../core/problem.js';
import type { PathChoice } from '../../core/settings.js';
import type { Finding } from '../../doctor/finding.js';
import { siftWaived } from '../../doctor/waivers.js';
import { examinerFor } from '../../services/doctor/examiner.js';
import { openFleet } from '../../services/fleet/open.js';
import { localCluster } from '../connect/cluster.js';
import { openSnapshots } from '../doctor/snapshots.js';
import { settingsFrom } from '../options/settings.js';
import type { Planner } from './carry-out.js';
import { changeFleet } from './change-fleet.js';
import { familyFinder } from './families.js';
import type { FleetOptions } from './options.js';
import { selectApplications } from './select.js';

export interface EnrollOptions extends FleetOptions {
  mode?: EnrolmentMode;
  paths?: PathChoice;
  repo?: string;
  unchecked?: boolean;
}

export async function runEnroll(names: string[], options: EnrollOptions): Promise<void> {
  const settings = settingsFrom(options);
  const cluster = localCluster();
  const { snapshots, close } = await openSnapshots(options.repo);
  try {
    const selected = await selectApplications(cluster, names, settings);
    const { examine } = await examinerFor(await openFleet({ cluster }, settings), snapshots);
    const familyOf = familyFinder(cluster, settings, selected);
    const plannerFor = (planned: Application): Planner => {
      // The mode that the user agreed to, whatever happens to the Application afterwards.
      const enrolment = { mode: options.mode ?? defaultEnrolmentMode(planned), paths: options.paths };
      return async (app, written) => {
        const { findings } = siftWaived(await examine(asEnrolled(app, enrolment)), app);
        const objections = findings.flatMap((found) => objection(found, options.unchecked === true) ?? []);
        const plan = planEnrolment(app, enrolment, settings, {
          objections,
          keepsEnabled: !written,
          family: await familyOf(app),
        });
        if (plan.action !== 'write') return plan;
        const doubts = findings.filter(({ severity, code }) => severity === 'warning' || code === 'inputs-unknown');
        const codes = [...new Set(doubts.map(({ code }) => code))].join(', ');
        return codes ? { ...plan, warnings: [...plan.warnings, `"pathgate doctor" reports: ${codes}.`] } : plan;
      };
    };
    await changeFleet({ verb: 'enroll', cluster, selected, plannerFor }, options);
  } finally {
    await close();
  }
}

function objection(found: Finding, allowsUnchecked: boolean): Problem | undefined {
  if (found.code === 'source-not-checked' || found.code === 'source-unreadable') {
    return allowsUnchecked ? undefined : { ...found, fix: `${found.fix} To enrol it unchecked, add --unchecked.` };
  }
  // What is printed about the owner cures these, or says more.
  if (found.code === 'owner-undoes-pin' || found.code === 'pin-generated-sources') return undefined;
  return found.severity === 'error' ? found : undefined;
}
