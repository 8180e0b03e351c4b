import { InputError } from '../lib/common/errors.js';
import { readSettings } from './settings.js';

const settings = readSettings();
try {
  if (settings.report) {
    const { writeReport } = await import('./report/page.js');
    console.log(`Wrote ${writeReport(settings.results, settings.into).join(' and ')}.`);
  } else {
    const { measure } = await import('./measure.js');
    const failed = await measure(settings);
    if (failed.length > 0) throw new InputError(`These failed, and keep any earlier result: ${failed.join(', ')}.`);
    console.log('To put the results into the docs, run: npm run bench -- --report');
  }
} catch (error) {
  if (!(error instanceof InputError)) throw error;
  console.error(error.message);
  process.exitCode = 1;
}
