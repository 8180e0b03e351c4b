import { describe } from 'vitest';
import { githubMistakes } from './check/github.js';
import { firstMinutes, inTheEnd, mistakes } from './check/mistakes.js';
import { startScene } from './check/scene.js';
import { inServe } from './check/serve.js';
import { useRunning, useWorld } from './set-up.js';

// Nothing is deployed here, so Argo CD runs without its controller.
const world = useWorld({ controller: false, auth: true, hasRights: false, validated: ['Application'] });

describe('check on AWS', () => {
  const scene = useRunning(() => startScene(world, 'default'));
  // Each leaves the installation whole for the next.
  for (const [name, subject] of Object.entries({ firstMinutes, mistakes, githubMistakes, inTheEnd }))
    describe(name, () => subject(scene));
});

describe('check with serve', () => inServe(world));
