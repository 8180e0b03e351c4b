import { ROLLOUT_LABEL } from '../../argocd/annotations.js';
import { clipped } from '../../common/text.js';
import { type Field, type Fields, fieldsOf, isPlainObject, textOf } from '../../common/values.js';
import { ROLLOUT_KEY } from '../../gate/rollout/definition.js';

// Tells Argo CD's objects and rollouts from other documents, and names those that have their shape and a wrong header.

export type Group = 'applications' | 'applicationSets' | 'projects' | 'rollouts';

interface WrongKind {
  field: Field;
  message: string;
  fix: string;
}

const ARGO_API = 'argoproj.io/v1alpha1';
type ArgoKind = 'Application' | 'ApplicationSet' | 'AppProject';

const NAMELESS: WrongKind = { field: ['metadata', 'name'], message: 'it has no name', fix: 'Set metadata.name.' };

const GROUPS = new Map<unknown, Group>([
  ['Application', 'applications'],
  ['ApplicationSet', 'applicationSets'],
  ['AppProject', 'projects'],
]);

/** `kind` is the object's own, or else that of the list around it. */
export function groupOf(object: Fields, kind: unknown): Group | undefined {
  if (kind === 'ConfigMap') return isTrue(labelsOf(object)[ROLLOUT_LABEL]) ? 'rollouts' : undefined;
  // The `argocd` command prints Applications without their kind.
  const spec = fieldsOf(object.spec);
  const implied = 'metadata' in object && 'destination' in spec && 'project' in spec ? 'Application' : undefined;
  return argoGroup(kind ?? implied, object.apiVersion);
}

export function argoGroup(kind: unknown, apiVersion: unknown): Group | undefined {
  return typeof apiVersion !== 'string' || apiVersion.startsWith('argoproj.io/') ? GROUPS.get(kind) : undefined;
}

/** False for the tools around Argo CD, such as `argocd.crossplane.io`, which have Applications of their own. */
export function isArgoApi(apiVersion: unknown): boolean {
  return typeof apiVersion === 'string' && /argoproj/i.test(apiVersion);
}

/** Why a document that looks like one of ours is not taken for it, or would not be by a cluster. */
export function mistakeIn(object: Fields, kind: unknown, isRead: boolean): WrongKind | undefined {
  const rollout = looksLikeRollout(object, kind);
  const meant = rollout ? 'ConfigMap' : meantArgoKind(object, kind);
  // The `argocd` command prints neither a kind nor an apiVersion.
  if (!meant || (isRead && kind === undefined && object.apiVersion === undefined)) return undefined;
  const api = rollout ? 'v1' : ARGO_API;
  const faults = [
    ...(kind === meant ? [] : [wrongValue('kind', kind, meant)]),
    ...(object.apiVersion === undefined || object.apiVersion === api
      ? []
      : [wrongValue('apiVersion', object.apiVersion, api)]),
    ...(rollout ? labelFaults(object) : []),
    // An Application without a name is reported later, as malformed.
    ...(meant === 'Application' || textOf(fieldsOf(object.metadata).name) ? [] : [NAMELESS]),
  ];
  const [first] = faults;
  if (!first) return undefined;
  const causes = faults.map(({ message }) => message).join(' and ');
  const result = isRead ? 'a cluster would not take it for one' : 'it was skipped';
  return {
    field: first.field,
    message: `This looks like ${rollout ? 'a rollout' : `an ${meant}`}, but ${causes}, so ${result}.`,
    fix: faults.map(({ fix }) => fix).join(' '),
  };
}

/** Other tools have a kind Application too, so in another API group both the kind and the spec must be Argo CD's. */
function meantArgoKind(object: Fields, kind: unknown): ArgoKind | undefined {
  const { apiVersion } = object;
  const shaped = kindOfSpec(fieldsOf(object.spec));
  if (isArgoApi(apiVersion)) return shaped ?? (GROUPS.has(kind) ? (kind as ArgoKind) : undefined);
  if (kind === undefined) return 'metadata' in object && (shaped === 'Application' || !apiVersion) ? shaped : undefined;
  return apiVersion === undefined || textOf(kind)?.toLowerCase() === shaped?.toLowerCase() ? shaped : undefined;
}

function kindOfSpec(spec: Fields): ArgoKind | undefined {
  const hasSource = 'source' in spec || 'sources' in spec || 'sourceHydrator' in spec;
  if (hasSource ? 'destination' in spec || 'project' in spec : 'destination' in spec && 'project' in spec) {
    return 'Application';
  }
  if ('generators' in spec && 'template' in spec) return 'ApplicationSet';
  return 'sourceRepos' in spec || 'destinations' in spec ? 'AppProject' : undefined;
}

function looksLikeRollout(object: Fields, kind: unknown): boolean {
  const label = labelsOf(object)[ROLLOUT_LABEL];
  // This value turns a rollout off on purpose.
  if (label === 'false') return false;
  const text = fieldsOf(object.data ?? object.stringData)[ROLLOUT_KEY];
  if (typeof text === 'string' && /^\s*stages:/m.test(text) && /^\s*selector:/m.test(text)) return true;
  return kind === 'ConfigMap' && label !== undefined;
}

function labelFaults(object: Fields): WrongKind[] {
  const value = labelsOf(object)[ROLLOUT_LABEL];
  if (value === 'true') return [];
  const message = value === undefined ? `${ROLLOUT_LABEL} is not among its labels` : `its label is ${shown(value)}`;
  const fix = `Give it the label ${ROLLOUT_LABEL}: "true", with the quotes.`;
  return [{ field: ['metadata', 'labels', ROLLOUT_LABEL], message, fix }];
}

function wrongValue(key: string, value: unknown, meant: string): WrongKind {
  const message = value === undefined ? `it has no ${key}` : `its ${key} is ${shown(value)}`;
  return { field: [key], message, fix: `Write "${key}: ${meant}".` };
}

/** Applications in a chart's values, a policy or a template object, which only another tool can bring out. */
export function nestedIn(document: Fields): WrongKind[] {
  const mistakes: WrongKind[] = [];
  const search = (value: unknown, field: Field): void => {
    if (typeof value !== 'object' || value === null) return;
    const kind = isPlainObject(value) && value.apiVersion === ARGO_API && kindOfSpec(fieldsOf(value.spec));
    if (!kind || field.length === 0) {
      for (const [key, inner] of Object.entries(value))
        search(inner, [...field, Array.isArray(value) ? Number(key) : key]);
      return;
    }
    const message = `This ${kind} is inside another document, so it was skipped.`;
    mistakes.push({
      field,
      message,
      fix: 'Give --apps what is rendered from that document, or make it a document of its own.',
    });
  };
  search(document, []);
  return mistakes;
}

function shown(value: unknown): string {
  if (typeof value === 'string') return `"${clipped(value)}"`;
  if (value === null) return 'empty';
  return typeof value === 'object' ? 'not text' : `the ${typeof value} ${value}`;
}

function labelsOf(object: Fields): Fields {
  return fieldsOf(fieldsOf(object.metadata).labels);
}

function isTrue(label: unknown): boolean {
  return label === 'true' || label === true;
}
