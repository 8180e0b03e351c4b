// Which rollouts there are, and whom they select.

import { z } from 'zod';
import { ROLLOUT_LABEL } from '../../argocd/annotations.js';
import type { Problem } from '../../common/errors.js';
import type { ClusterAccess } from '../../common/ports.js';
import { type LabelSelector, selects } from '../../common/selector.js';
import { clipped } from '../../common/text.js';
import { parseRollout, type RolloutSpec } from './format.js';

export const ROLLOUT_KEY = 'rollout.yaml';

export interface Rollout {
  name: string;
  /** Absent if it is invalid. */
  spec?: RolloutSpec;
  error?: { line: number; cause: string };
  /** An invalid one keeps the last selector that could be read, and with none selects everyone. */
  selector?: LabelSelector;
}

export type KnownSelector = Pick<Rollout, 'name' | 'selector'>;

const configMapSchema = z.object({
  metadata: z.object({ name: z.string() }),
  data: z.record(z.string(), z.unknown()).nullish(),
});

export function listRolloutDefinitions({ cluster, settings }: ClusterAccess): Promise<unknown[]> {
  return cluster.listConfigMaps(settings.argocdNamespace, `${ROLLOUT_LABEL}=true`);
}

export function readRollouts(configMaps: unknown[], known: KnownSelector[] = []): Rollout[] {
  return configMaps.flatMap((object): Rollout[] => {
    const configMap = configMapSchema.safeParse(object).data;
    if (!configMap) return [];
    const { name } = configMap.metadata;
    const text = configMap.data?.[ROLLOUT_KEY];
    const parsed =
      typeof text === 'string'
        ? parseRollout(text)
        : { error: { line: 1, cause: `the ConfigMap has no key ${ROLLOUT_KEY}` }, selector: undefined };
    if ('spec' in parsed) return [{ name, spec: parsed.spec, selector: parsed.spec.selector }];
    const selector = parsed.selector ?? known.find((rollout) => rollout.name === name)?.selector;
    return [{ name, error: parsed.error, selector }];
  });
}

export function invalidRolloutProblem({ name, error }: Rollout): Problem | undefined {
  return (
    error && {
      code: 'rollout-invalid',
      message: clipped(`the rollout ${name} is invalid: ${ROLLOUT_KEY}:${error.line}: ${error.cause}`),
      fix: `correct or delete the ConfigMap ${name}; until then its Applications are held`,
    }
  );
}

export interface Membership {
  rollout: Rollout;
  /** The names of the stages whose selectors match. */
  stages: string[];
  /** Why it gets no turn. */
  fault?: Problem;
}

/** For an Application in mode `guard`. Undefined if no rollout selects it. */
export function membershipOf(rollouts: Rollout[], labels: Record<string, string> | undefined): Membership | undefined {
  const selecting = rollouts.filter(({ selector }) => !selector || selects(selector, labels));
  const [rollout, second] = selecting;
  if (!rollout) return undefined;
  const overlap = second && {
    code: 'rollout-overlap',
    message: clipped(`more than one rollout selects it: ${selecting.map(({ name }) => name).join(', ')}`),
    fix: 'narrow their selectors until one is left; until then it is held',
  };
  const stages = rollout.spec?.stages.filter((stage) => selects(stage.selector, labels)).map(({ name }) => name) ?? [];
  return { rollout, stages, fault: selecting.map(invalidRolloutProblem).find(Boolean) ?? overlap };
}
