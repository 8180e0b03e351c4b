import { ARGO_VERSIONS } from '../rig/tools.js';
import { BEYOND_STORIES, describeGuard } from './guard/subjects.js';

const [, oldest] = ARGO_VERSIONS;

describeGuard(oldest, BEYOND_STORIES);
