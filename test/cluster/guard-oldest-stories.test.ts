import { ARGO_VERSIONS } from '../rig/tools.js';
import { stories } from './guard/stories.js';
import { describeGuard } from './guard/subjects.js';

// The part of guard-oldest.test.ts that each commit has time for.

const [, oldest] = ARGO_VERSIONS;
const shapes = [{ owner: 'parent-owned' }, { owner: 'generated', several: true }];

describeGuard(oldest, { stories: (rig) => stories(rig, shapes) }, { validated: [] });
