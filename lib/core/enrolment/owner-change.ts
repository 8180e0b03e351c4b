import { dump } from 'js-yaml';
import { ANNOTATIONS, PIN_ANNOTATIONS } from '../argocd/annotations.js';
import { type Application, annotation, autoSyncIsOn } from '../argocd/application.js';
import {
  type IgnoreRule,
  policyOf,
  RESPECT_RULES,
  REVISION_POINTER,
  reachOf,
  withoutRevision,
} from '../argocd/ignore-rules.js';
import type { Owner } from '../argocd/ownership.js';
import { prunePolicy } from '../config/config.js';
import type { Patch } from '../ports.js';
import type { Mode, PathChoice } from '../settings.js';
import type { Family } from './plan.js';

// An owned Application is enrolled and released in its owner. These are the changes, as merge patches for a person.

export interface OwnerChange {
  /** For the manifest or the template of the Application. */
  manifest?: Patch;
  /** For the owner's own spec. */
  spec?: Patch;
}

interface Wanted {
  mode: Mode;
  paths?: PathChoice;
}

export function annotationsFor({ mode, paths }: Wanted): Record<string, string> {
  return { [ANNOTATIONS.mode]: mode, ...(paths && { [ANNOTATIONS.pathChoice]: paths }) };
}

export function changeToEnrol(app: Application, wanted: Wanted, { owner, chosen }: Family): OwnerChange {
  const { mode } = wanted;
  const annotations = { ...annotationsFor(wanted), ...(mode === 'pin' && { [ANNOTATIONS.ownerIgnoresPin]: 'true' }) };
  const stopped = mode === 'sync' && autoSyncIsOn(app) && { spec: { syncPolicy: { automated: { enabled: false } } } };
  const manifest = { metadata: { annotations }, ...stopped };
  if (mode !== 'pin') return { manifest };

  const { rules, syncOptions, preserved } = policyOf(owner);
  const jsonPointers = [REVISION_POINTER];
  if (owner.kind === 'ApplicationSet') {
    // The template asks for a pin in all that it generates, so the rule can name none.
    const added = rules.some((rule) => !rule.name && keepsPin(owner, rule, app)) ? [] : [{ jsonPointers }];
    const preservedFields = { annotations: [...new Set([...preserved, ...PIN_ANNOTATIONS])] };
    return { manifest, spec: { ignoreApplicationDifferences: [...rules, ...added], preservedFields } };
  }
  const added = chosen
    .filter((one) => !rules.some((rule) => keepsPin(owner, rule, one)))
    .map(({ metadata: { name, namespace } }) => ({
      group: 'argoproj.io',
      kind: 'Application',
      name,
      namespace,
      jsonPointers,
    }));
  const syncPolicy = { syncOptions: [...new Set([...syncOptions, RESPECT_RULES])] };
  return { manifest, spec: { ignoreDifferences: [...rules, ...added], syncPolicy } };
}

function keepsPin(owner: Owner, rule: IgnoreRule, app: Application): boolean {
  return ['yes', 'if pinned'].includes(reachOf(owner, rule, app));
}

export function manifestToRelease(app: Application): Patch {
  const settings = [ANNOTATIONS.ownerIgnoresPin, ANNOTATIONS.prune, ANNOTATIONS.allowEmpty];
  const present = settings.filter((key) => annotation(app, key) !== undefined);
  const annotations = { [ANNOTATIONS.mode]: 'off', ...Object.fromEntries(present.map((key) => [key, null])) };
  const wasStopped = annotation(app, ANNOTATIONS.mode)?.trim() === 'sync' && !autoSyncIsOn(app);
  const { prune, allowEmpty } = prunePolicy(app);
  const automated = {
    ...(app.spec.syncPolicy?.automated && { enabled: true }),
    ...(prune && { prune }),
    ...(allowEmpty && { allowEmpty }),
  };
  const restarts = wasStopped && Object.keys(automated).length > 0;
  return { metadata: { annotations }, ...(restarts && { spec: { syncPolicy: { automated } } }) };
}

/** Takes out what kept the pins. Undefined if the owner has none of that. */
export function specToRelease({ owner, chosen }: Family): Patch | undefined {
  const { rules, syncOptions, preserved, preservesLabels } = policyOf(owner);
  const keepsAny = (rule: IgnoreRule): boolean => chosen.some((app) => keepsPin(owner, rule, app));
  const left = rules.flatMap((rule) => (keepsAny(rule) ? (withoutRevision(rule) ?? []) : rule));
  const hasRule = JSON.stringify(left) !== JSON.stringify(rules);
  const orNull = <Item>(items: Item[]): Item[] | null => (items.length > 0 ? items : null);
  if (owner.kind === 'Application') {
    const isSpent = left.length === 0 && syncOptions.includes(RESPECT_RULES);
    const syncPolicy = { syncOptions: orNull(syncOptions.filter((option) => option !== RESPECT_RULES)) };
    return hasRule ? { ignoreDifferences: orNull(left), ...(isSpent && { syncPolicy }) } : undefined;
  }
  const annotations = orNull(preserved.filter((key) => !PIN_ANNOTATIONS.includes(key)));
  const preserves = preserved.some((key) => PIN_ANNOTATIONS.includes(key));
  const spec = {
    ...(hasRule && { ignoreApplicationDifferences: orNull(left) }),
    ...(preserves && { preservedFields: annotations || preservesLabels ? { annotations } : null }),
  };
  return hasRule || preserves ? spec : undefined;
}

/** Sentences, each with its YAML below it. `order` says when a parent's own change is due. */
export function changeText(owner: Owner, { manifest, spec }: OwnerChange, order: 'Before that' | 'Then'): string {
  const block = (sentence: string, patch: Patch): string => {
    const yaml = dump(patch, { noRefs: true, lineWidth: -1, quotingType: '"' }).trimEnd();
    const legend = /: null$/m.test(yaml) ? ', where null removes a field' : '';
    const older = / enabled: false$/m;
    const noted = yaml.replace(older, `$& # before Argo CD 3.1: remove automated, and use ${ANNOTATIONS.prune}`);
    return `${sentence}${legend}:\n${noted.replace(/^/gm, '  ')}`;
  };
  if (owner.kind === 'ApplicationSet') {
    return block(`Merge this into the ApplicationSet ${owner.name}`, {
      spec: { ...spec, ...(manifest && { template: manifest }) },
    });
  }
  return [
    ...(manifest ? [block(`Merge this into the manifest from which ${owner.name} deploys it`, manifest)] : []),
    ...(spec
      ? [block(`${manifest ? `${order}, merge` : 'Merge'} this into the Application ${owner.name}`, { spec })]
      : []),
  ].join('\n');
}
