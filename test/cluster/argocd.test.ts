import { alone } from './argocd/alone.js';
import { expansion } from './argocd/expansion.js';
import { rendering } from './argocd/rendering.js';
import { describeSubjects, useWorld } from './set-up.js';

// What pathgate believes about Argo CD. Only the last subject needs the application controller, and starts it.
const world = useWorld({
  controller: false,
  applicationSet: true,
  server: 'serial',
  validated: ['Application'],
  config: { 'kustomize.buildOptions': '--enable-helm --load-restrictor LoadRestrictionsNone' },
});

describeSubjects(world, world, { expansion, rendering, 'Argo CD alone': alone });
