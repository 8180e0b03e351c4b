import { ARGO_VERSIONS } from '../rig/tools.js';
import { stories } from './guard/stories.js';
import { BEYOND_STORIES, describeGuard } from './guard/subjects.js';

const [newest, oldest] = ARGO_VERSIONS;

describeGuard(newest, { stories, ...BEYOND_STORIES });
describeGuard(oldest, { stories });
