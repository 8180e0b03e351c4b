// A hand edit as a person is shown it. Whatever may be a Secret's value stops here.
import { type Edit, editName, isSecret } from './edits.js';
import { pathText } from './fields.js';

const LONGEST_VALUE = 60;
/** How much of what two long values share is shown before they part. */
const LEAD = 15;

export interface ShownEdit {
  group: string;
  kind: string;
  namespace: string;
  name: string;
  /** Absent for a resource that was created or deleted. */
  field?: string;
  change: 'changed' | 'added' | 'removed' | 'created' | 'deleted';
  deployed?: unknown;
  live?: unknown;
  /** Its values are left out, since it is a Secret's. */
  hidden?: true;
  manager?: string;
  /** When that manager last wrote any field of the resource. */
  time?: string;
}

/** Some tools copy a whole Secret into one of its annotations, so only its labels are safe. */
export function isHidden({ resource, path }: Edit): boolean {
  return isSecret(resource) && !(path[0] === 'metadata' && path[1] === 'labels');
}

function changeOf({ path, deployed, live }: Edit): ShownEdit['change'] {
  if (path.length === 0) return live === undefined ? 'deleted' : 'created';
  return live === undefined ? 'removed' : deployed === undefined ? 'added' : 'changed';
}

export function shownEdit(edit: Edit): ShownEdit {
  const { resource, path, deployed, live, manager } = edit;
  const { group, kind, namespace, name } = resource;
  return {
    ...{ group, kind, namespace, name, field: pathText(path) || undefined, change: changeOf(edit) },
    ...(path.length > 0 && (isHidden(edit) ? { hidden: true as const } : { deployed, live })),
    ...{ manager: manager?.name, time: manager?.time },
  };
}

/** As in `Deployment/cart spec.replicas: 1 → 5`. */
export function editText(edit: Edit): string {
  return `${editName(edit)}: ${changeText(shownEdit(edit))}`;
}

function changeText({ field, change, hidden, deployed, live }: ShownEdit): string {
  if (!field) return change;
  if (hidden) return `${change}, with its value hidden`;
  if (change !== 'changed') return `${change} ${clip(valueText(live ?? deployed), 0)}`;
  const [before, after] = [valueText(deployed), valueText(live)];
  // Two long values often start alike, and would look the same if both were cut at the end.
  const parting = [...before, ''].findIndex((character, at) => character !== after[at]);
  const from = Math.max(before.length, after.length) > LONGEST_VALUE ? Math.max(parting - LEAD, 0) : 0;
  return `${clip(before, from)} → ${clip(after, from)}`;
}

/** By code point, so that no cut splits one. Text has quotes unless it is one word that could be nothing else. */
function valueText(value: unknown): string[] {
  const isWord = typeof value === 'string' && /^(?!(?:true|false|null|[-\d.]+)$)[\w./:@+=-]+$/.test(value);
  return [...(isWord ? value : JSON.stringify(value))];
}

function clip(text: string[], from: number): string {
  const end = from + LONGEST_VALUE;
  return `${from > 0 ? '…' : ''}${text.slice(from, end).join('')}${text.length > end ? '…' : ''}`;
}
