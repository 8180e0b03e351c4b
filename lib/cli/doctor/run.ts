import { InputError } from '../../core/errors.js';
import { checkFleet } from '../../services/doctor/check-fleet.js';
import { fleetOrigin } from '../connect/fleet.js';
import type { HelmFlags } from '../options/helm.js';
import { type SettingsOptions, settingsFrom } from '../options/settings.js';
import { coverageLines } from '../output/coverage.js';
import { printJson } from '../output/terminal.js';
import { report } from './report.js';
import { openSnapshots } from './snapshots.js';

export interface DoctorOptions extends HelmFlags, SettingsOptions {
  apps?: string;
  repo?: string;
  all?: boolean;
  json?: boolean;
}

export async function runDoctor(options: DoctorOptions): Promise<void> {
  const settings = settingsFrom(options);
  const { snapshots, close } = await openSnapshots(options.repo);
  try {
    const origin = await fleetOrigin(options, 'as written');
    const check = await checkFleet(origin, settings, snapshots);
    const { findings, waived, failure, coverage } = check;
    const opening =
      coverage.total > 0
        ? [
            ...coverageLines(coverage, options.all === true, 'path' in origin ? ' once the guard is installed' : ''),
            '',
            '',
          ]
        : [];
    // What was skipped is often why nothing is left.
    if (!failure || findings.length > 0) {
      if (options.json) printJson({ coverage, findings, ...(waived.length > 0 && { waived }) });
      else process.stdout.write(opening.join('\n') + report(check, options.all === true));
    }
    if (failure) throw new InputError(failure);
    if (findings.some(({ severity }) => severity === 'error')) process.exitCode = 1;
  } finally {
    await close();
  }
}
