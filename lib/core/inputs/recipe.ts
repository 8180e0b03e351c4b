import { z } from 'zod';
import { storedObject } from '../util/stored-object.js';

const source = storedObject({
  /** Without credentials. */
  repoURL: z.string(),
  path: z.string().optional(),
  ref: z.string().optional(),
  /** What `$ARGOCD_APP_SOURCE_TARGET_REVISION` stands for. */
  revision: z.string(),
  /** It renders nothing, and only lends its files to others. */
  lends: z.literal(true).optional(),
  /** The field that puts the commit into its manifests. */
  rendersCommit: z.string().optional(),
  /** Its `helm`, `kustomize`, `directory` and `plugin`, reduced by `namesOnly`. */
  options: z.record(z.string(), z.unknown()),
});

/** All that discovery needs of an Application. Plan cannot read the cluster, so this is stored, and holds no values. */
export const recipeSchema = storedObject({
  /** Argo CD's name for the Application. */
  name: z.string(),
  /** Of the destination. */
  namespace: z.string(),
  project: z.string(),
  /** It has `spec.sources`, without which there are no refs. */
  isList: z.boolean(),
  /** None, if they are past the limit. */
  sources: z.array(source),
});

export type Recipe = z.infer<typeof recipeSchema>;
export type RecipeSource = z.infer<typeof source>;
