import { ARGO_VERSIONS } from '../rig/tools.js';
import { crashes } from './keep/crashes.js';
import { pushes } from './keep/pushes.js';
import { readme } from './keep/readme.js';
import { rollbacks } from './keep/rollbacks.js';
import { rules } from './keep/rules.js';
import { secrets } from './keep/secrets.js';
import { describeKeeping } from './keep/subjects.js';
import { syncs } from './keep/syncs.js';
import { waits } from './keep/waits.js';

const [newest] = ARGO_VERSIONS;

describeKeeping(newest, { readme, crashes, pushes, waits, syncs, rules, rollbacks, secrets });
