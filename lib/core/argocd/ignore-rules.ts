import { z } from 'zod';
import { type Application, hasSourceList } from './application.js';
import { type ArgocdConfig, yamlSetting } from './argocd-config.js';
import type { Owner } from './ownership.js';
import { windowPatternMatches } from './window-pattern.js';

// The rules by which an owner leaves fields of its Applications alone. One that keeps a pin also keeps out Git's edits.

/** An owner, as far as it bears on what it owns. */
export interface OwnerObject extends Owner {
  object: unknown;
  /** Argo CD's settings, whose rules every parent obeys. */
  config?: ArgocdConfig;
}

const text = z.string().optional().catch(undefined);
const texts = z.array(z.string()).optional().catch(undefined);
const rule = z.looseObject({
  group: text,
  kind: text,
  name: text,
  namespace: text,
  jsonPointers: texts,
  jqPathExpressions: texts,
  managedFieldsManagers: texts,
});
const rules = z.array(rule.catch({})).catch([]);
const ownerSpec = z
  .object({
    spec: z.object({
      ignoreDifferences: rules,
      ignoreApplicationDifferences: rules,
      preservedFields: z.object({ annotations: texts, labels: texts }).optional().catch(undefined),
      syncPolicy: z.object({ syncOptions: texts, applicationsSync: text }).optional().catch(undefined),
    }),
  })
  .catch({ spec: { ignoreDifferences: [], ignoreApplicationDifferences: [] } });

export type IgnoreRule = z.infer<typeof rule>;

export const REVISION_POINTER = '/spec/source/targetRevision';
export const RESPECT_RULES = 'RespectIgnoreDifferences=true';
export const RULE_FIELDS = {
  Application: 'ignoreDifferences',
  ApplicationSet: 'ignoreApplicationDifferences',
} as const;

export interface OwnerPolicy {
  /** All that its own spec lists, about Applications or not. */
  rules: IgnoreRule[];
  syncOptions: string[];
  /** The annotations that an ApplicationSet leaves on its Applications. */
  preserved: string[];
  preservesLabels: boolean;
  /** An ApplicationSet may be set never to write an Application again. */
  updates: boolean;
}

export function policyOf({ kind, object }: OwnerObject): OwnerPolicy {
  const { spec } = ownerSpec.parse(object);
  return {
    rules: spec[RULE_FIELDS[kind]],
    syncOptions: spec.syncPolicy?.syncOptions ?? [],
    preserved: spec.preservedFields?.annotations ?? [],
    preservesLabels: Boolean(spec.preservedFields?.labels?.length),
    updates: !/^create-(?:only|delete)$/.test(spec.syncPolicy?.applicationsSync ?? ''),
  };
}

/** The rules of `argocd-cm` for Applications. They name none. */
export function systemRules({ config = {} }: OwnerObject): IgnoreRule[] {
  const keys = ['argoproj.io_Application', 'all'].map((key) => `resource.customizations.ignoreDifferences.${key}`);
  return keys.flatMap((key) => {
    const found = rule.safeParse(yamlSetting(config, key)).data;
    return found ? { ...found, group: '*', kind: '*' } : [];
  });
}

/** An ApplicationSet's rules are about nothing else. */
function isAboutApplications({ kind }: Owner, one: IgnoreRule): boolean {
  if (kind === 'ApplicationSet') return true;
  return windowPatternMatches(one.group ?? '', 'argoproj.io') && windowPatternMatches(one.kind ?? '', 'Application');
}

/**
 * Whether a rule leaves an Application's `targetRevision` alone.
 * `if pinned`: only once pathgate has it. `perhaps`: a jq condition decides, which we do not evaluate.
 */
export type Reach = 'yes' | 'if pinned' | 'perhaps' | 'no';

export function reachOf(owner: Owner, one: IgnoreRule, app: Application): Reach {
  const { name, namespace } = app.metadata;
  const isNamed = (one.name || name) === name && (one.namespace || namespace) === namespace;
  if (!isNamed || !isAboutApplications(owner, one)) return 'no';
  const field = hasSourceList(app) ? 'sources' : 'source';
  if (ignoresOutright(one, field)) return 'yes';
  const conditional = one.jqPathExpressions?.filter((jq) => jqCovers(jq, field)) ?? [];
  if (conditional.some((jq) => jq.includes(`"${name}"`))) return 'yes';
  if (one.managedFieldsManagers?.includes('pathgate') || conditional.some((jq) => jq.includes('pathgate/')))
    return 'if pinned';
  return conditional.some((jq) => !/\.metadata\.name\s*==/.test(jq)) ? 'perhaps' : 'no';
}

/** For every Application that the owner has or will have. */
export function ignoresAllRevisions(owner: Owner, one: IgnoreRule): boolean {
  const ignores = ignoresOutright(one, 'source') || ignoresOutright(one, 'sources');
  return !one.name && isAboutApplications(owner, one) && ignores;
}

/** Whether a JSON pointer names the field at these keys, or something around it. */
export function pointerCovers(pointer: string, keys: string[]): boolean {
  const field = keys.map((key) => `/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`).join('');
  return `${field}/`.startsWith(`${pointer}/`);
}

type SourceField = 'source' | 'sources';

function ignoresOutright({ jsonPointers = [], jqPathExpressions = [] }: IgnoreRule, field: SourceField): boolean {
  const pointed = jsonPointers.some((pointer) => pathCovers(pointer.split('/'), field));
  return pointed || jqPathExpressions.some((jq) => jqCovers(jq, field) && !CONDITION.test(jq));
}

const CONDITION = /\bselect\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)/;

/** Each of the paths between its commas, without their conditions. */
function jqCovers(jq: string, field: SourceField): boolean {
  const paths = jq.split(CONDITION).join('').split(',');
  return paths.some((path) => pathCovers(path.split(/[^\w-]+/), field));
}

/** Whether these keys lead to `targetRevision`, or to something around it. Positions in a list do not count. */
function pathCovers(keys: string[], field: SourceField): boolean {
  const named = keys.filter((key) => !/^\d*$/.test(key));
  return named.length > 0 && named.every((key, depth) => key === ['spec', field, 'targetRevision'][depth]);
}

/** The rule without what concerns `targetRevision` alone; undefined if nothing is left of it. */
export function withoutRevision(one: IgnoreRule): IgnoreRule | undefined {
  const { jsonPointers, jqPathExpressions, managedFieldsManagers, ...subject } = one;
  const lists = Object.entries({ jsonPointers, jqPathExpressions, managedFieldsManagers })
    .map(([key, items = []]) => [key, items.filter((item) => !/targetRevision|^pathgate$/.test(item))] as const)
    .filter(([, items]) => items.length > 0);
  return lists.length > 0 ? { ...subject, ...Object.fromEntries(lists) } : undefined;
}
