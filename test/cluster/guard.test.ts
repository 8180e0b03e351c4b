import { ARGO_VERSIONS } from '../rig/tools.js';
import { describeGuard, SUBJECTS } from './guard/subjects.js';

const [newest] = ARGO_VERSIONS;

describeGuard(newest, SUBJECTS);
