import { checkFleet } from '../../services/doctor/check-fleet.js';
import { fleetOrigin } from '../connect/fleet.js';
import { type SettingsOptions, settingsFrom } from '../options/settings.js';
import { printJson } from '../output/terminal.js';
import { report } from './report.js';
import { openSnapshots } from './snapshots.js';

export interface DoctorOptions extends SettingsOptions {
  apps?: string;
  repo?: string;
  all?: boolean;
  json?: boolean;
}

export async function runDoctor(options: DoctorOptions): Promise<void> {
  const settings = settingsFrom(options);
  const { snapshots, close } = await openSnapshots(options.repo);
  try {
    const origin = await fleetOrigin(options.apps, 'as written');
    const { applications, findings } = await checkFleet(origin, settings, snapshots);
    if (options.json) printJson({ findings });
    else process.stdout.write(report(findings, applications, options.all === true));
    if (findings.some(({ severity }) => severity === 'error')) process.exitCode = 1;
  } finally {
    await close();
  }
}
