import { z } from 'zod';
import { labelSelectorSchema, selects } from '../kubernetes/selector.js';
import type { Problem } from '../problem.js';
import type { AppRecord } from '../record/schema.js';
import type { Mode } from '../settings.js';
import { clipped } from '../util/clipped.js';
import { storedObject } from '../util/stored-object.js';
import { parseRollout, rolloutSpecSchema } from './spec.js';
import type { Staged } from './stages.js';

export const ROLLOUT_KEY = 'rollout.yaml';

/** A rollout as the sweep last read it. */
export const rolloutSchema = storedObject({
  v: z.literal(1),
  name: z.string(),
  spec: rolloutSpecSchema.optional(),
  error: z.object({ line: z.number(), cause: z.string() }).optional(),
  /** Whom it concerns. An invalid one keeps the last selector that could be read, and with none concerns everyone. */
  selector: labelSelectorSchema.optional(),
  /** UIDs. */
  members: z.array(z.string()),
  /** It was edited, and the sweep has not yet placed every Application by the new definition. */
  changing: z.literal(true).optional(),
});

const admission = storedObject({ uid: z.string(), target: z.string(), stage: z.string() });

export const rolloutStateSchema = storedObject({
  v: z.literal(1),
  paused: z.boolean(),
  /** Time-outs count from here at the earliest. */
  resumedAt: z.number(),
  /** Admissions that are decided but may not be on their records yet. Storing them first is what enforces `maxParallel`. */
  granting: z.array(admission),
  /** Why the rollout is halted. */
  halted: z.string().optional(),
  /** Why the next members are not admitted although nothing has failed. */
  doubt: z.object({ cause: z.string(), since: z.number() }).optional(),
  /** A person has overruled any doubt about targets up to this time. */
  promotedAt: z.number().optional(),
  /** A delayed message is due then, so that no other run need send one. */
  alarmAt: z.number().optional(),
});

export type Rollout = z.infer<typeof rolloutSchema>;
export type RolloutState = z.infer<typeof rolloutStateSchema>;
export type Admission = z.infer<typeof admission>;

export const NEW_ROLLOUT_STATE: RolloutState = { v: 1, paused: false, resumedAt: 0, granting: [] };

const configMapSchema = z.object({
  metadata: z.object({ name: z.string() }),
  data: z.record(z.string(), z.unknown()).nullish(),
});

/** The rollouts in these ConfigMaps, with no members yet. */
export function readRollouts(configMaps: unknown[], known: Rollout[] = []): Rollout[] {
  return configMaps.flatMap((object): Rollout[] => {
    const configMap = configMapSchema.safeParse(object).data;
    if (!configMap) return [];
    const { name } = configMap.metadata;
    const text = configMap.data?.[ROLLOUT_KEY];
    const parsed =
      typeof text === 'string'
        ? parseRollout(text)
        : { error: { line: 1, cause: `the ConfigMap has no key ${ROLLOUT_KEY}` }, selector: undefined };
    if ('spec' in parsed) return [{ v: 1, name, spec: parsed.spec, selector: parsed.spec.selector, members: [] }];
    const selector = parsed.selector ?? known.find((rollout) => rollout.name === name)?.selector;
    return [{ v: 1, name, error: parsed.error, selector, members: [] }];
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

export function haltFix(name: string, failed: Staged | undefined): string {
  const fix = `push a fix; or run "pathgate rollout resume ${name}" to judge afresh, or "promote" to go on regardless`;
  if (failed?.target.cause !== 'edited') return fix;
  return `${fix}. Resume counts the health that ${failed.app} has with its edit, which later stages do not get`;
}

/** Which rollouts take an Application, and whether a fault in them holds it. */
export function membershipOf(
  rollouts: Rollout[],
  mode: Mode,
  labels: Record<string, string> | undefined,
): Pick<AppRecord, 'rollouts' | 'held'> {
  const staged = mode !== 'refresh' && mode !== 'off';
  const selecting = rollouts.filter(({ selector }) => staged && (!selector || selects(selector, labels)));
  const memberships = selecting.map(({ name, spec }) => ({
    rollout: name,
    stages: (spec?.stages ?? []).filter((stage) => selects(stage.selector, labels)).map((stage) => stage.name),
  }));
  const overlap: Problem | undefined =
    selecting.length > 1
      ? {
          code: 'rollout-overlap',
          message: clipped(`more than one rollout selects it: ${selecting.map(({ name }) => name).join(', ')}`),
          fix: 'narrow their selectors until one is left; until then it is held',
        }
      : undefined;
  return { rollouts: memberships, held: selecting.map(invalidRolloutProblem).find(Boolean) ?? overlap };
}
