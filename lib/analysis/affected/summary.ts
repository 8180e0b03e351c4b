import { plural } from '../../common/text.js';
import type { Warning } from '../fleet/left-out.js';
import { type Impact, isPlain } from './impact.js';

// What the reports for a terminal and for a pull request have in common.

const CHANGES = ['created', 'deleted', 'changed'] as const;
/** Warnings that may stand for Applications that were not seen. */
const UNSEEN =
  /^(?:applicationset-|file-|template-not-rendered$|near-miss-object$|object-not-checked$|duplicate-name$|children-)/;

export function headline(impacts: Impact[], warnings: Warning[]): string {
  const moving = impacts.filter(({ affected }) => affected).length;
  const changes = CHANGES.flatMap((change) => {
    const many = impacts.filter((impact) => impact.change === change).length;
    return many > 0 ? `${count(many)} ${change}` : [];
  });
  const among = changes.length > 0 ? ` (${changes.join(', ')})` : '';
  const caveat = warnings.some(({ code }) => UNSEEN.test(code)) ? ', apart from what could not be seen' : '';
  return `${count(moving)} of ${plural(impacts.length, 'Application')} would move${among}${caveat}`;
}

/** Impacts with the same reason and cure. */
export interface Note {
  reason: string;
  fix?: string;
  apps: string[];
}

export function notesOn(impacts: Impact[]): Note[] {
  return grouped(impacts.filter((impact) => !isPlain(impact)));
}

export function warningsOn(impacts: Impact[]): Note[] {
  return grouped(impacts.flatMap(({ app, warnings = [] }) => warnings.map((reason) => ({ app, reason }))));
}

function grouped(remarks: Pick<Impact, 'app' | 'reason' | 'fix'>[]): Note[] {
  const notes = new Map<string, Note>();
  for (const { app, reason, fix } of remarks) {
    const key = JSON.stringify([reason, fix]);
    const note = notes.get(key) ?? { reason, fix, apps: [] };
    note.apps.push(app);
    notes.set(key, note);
  }
  return [...notes.values()];
}

export function stageText({ stage, stageNumber }: Impact): string {
  return stage === undefined ? '' : `${stageNumber} ${stage}`;
}

export function count(number: number): string {
  return number.toLocaleString('en-US');
}
