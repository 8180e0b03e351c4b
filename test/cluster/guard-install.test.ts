import { describe } from 'vitest';
import { deployed } from './guard/deployed.js';
import { installing } from './guard/installing.js';
import { useWorld } from './set-up.js';

const world = useWorld({ applicationSet: true, hasRights: false });

describe('installing the guard', () => installing(world));
describe("the template's functions, under the guard", () => deployed(world));
