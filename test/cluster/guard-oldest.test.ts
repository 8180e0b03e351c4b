import { ARGO_VERSIONS } from '../rig/tools.js';
import { describeGuard, SUBJECTS } from './guard/subjects.js';

const [, oldest] = ARGO_VERSIONS;

describeGuard(oldest, SUBJECTS);
