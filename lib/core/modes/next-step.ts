import type { Situation } from '../record/situation.js';
import { end, type Step } from '../record/step.js';
import { pinMode } from './pin.js';
import { refreshMode } from './refresh.js';
import { syncMode } from './sync.js';

/** What the Application's mode would do next: write this, look again, or end. */
export function nextStep(situation: Situation): Step {
  if (situation.app.metadata.deletionTimestamp)
    return { ...end('superseded', 'the Application is being deleted'), progress: { leaving: true } };
  switch (situation.record.mode) {
    case 'pin':
      return pinMode(situation);
    case 'sync':
      return syncMode(situation);
    case 'refresh':
      return refreshMode(situation);
    case 'guard':
      return end('superseded', 'the guard serves the Application');
    case 'off':
      return end('superseded', 'the Application is off');
  }
}
