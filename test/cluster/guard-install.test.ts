import { deadlines } from './aws/deadlines.js';
import { withEks, withKubeconfig } from './aws/functions.js';
import { overlapsAndKills } from './aws/overlap.js';
import { storiesOnLambda } from './aws/stories.js';
import { applicationSets } from './guard/application-sets.js';
import { installing } from './guard/installing.js';
import { onCall } from './guard/on-call.js';
import { describeSubjects, useWorld } from './set-up.js';

// Each subject runs a pathgate of its own. The first leaves the guard installed, and the last unbinds it.
const world = useWorld({
  applicationSet: true,
  hasRights: false,
  validated: [],
  namespaces: ['argocd', 'team-a'],
  // The ApplicationSet controller then polls once an hour, as the application controller does.
  env: { ARGOCD_RECONCILIATION_TIMEOUT: '1h' },
});

describeSubjects(world, world, {
  'installing the guard': installing,
  'someone on call': onCall,
  ApplicationSets: applicationSets,
  'the functions with a kubeconfig': withKubeconfig,
  'the functions with EKS': withEks,
  'the functions with other ways in, and out of time': deadlines,
  'overlapping functions behind API Gateway': overlapsAndKills,
  'the functions with the default settings': storiesOnLambda,
});
