// The part of a comment that comes from Argo CD's API: for each Application, a few lines and then its diff.
import { memoize } from '../../common/collections.js';
import { firstFew, plural } from '../../common/text.js';
import { fitted, span } from '../affected/markdown.js';
import type { ResourceChange } from './changes.js';
import { firstLines } from './diff.js';
import type { Effect } from './effects.js';
import { type NamedEdit, type Outlook, outlookOf } from './outlook.js';
import { MOST_RENDERED, type Rendered } from './renders.js';
import { ALL_CUT, type Elastic, folded, LONGEST_NAME, shared } from './room.js';

const NAMES_SHOWN = 20;
const NAMES_CHARACTERS = 800;
/** For what `fitted` adds. */
const REST = 30;
const CLOSING_CHARACTERS = 6000;

const CHANGES: Record<ResourceChange['change'], string> = {
  created: 'created',
  changed: 'changed',
  deleted: 'deleted',
  abandoned: 'removed from Git, and not pruned automatically',
};

const OUTLOOKS: Record<Outlook, string> = {
  'cannot be kept': '**The change would wait** for hand edits that cannot be kept',
  holds: '**The change would wait** for hand edits, as its on-drift is `hold`',
  overwritten: '**Hand edits that would be overwritten**',
  'until synced': 'Hand edits that would stay until someone syncs it, as auto-sync is off',
  'may stay': 'Hand edits that would stay, unless this changes those values of a Secret',
  stays: 'Hand edits that would stay',
  adopted: 'Hand edits that Git would then agree with',
};

const WITHHELD: Record<NonNullable<Rendered['withheld']>, string> = {
  public:
    'This repository is public, so only names are shown. To show the diff, run `pathgate serve --public-diffs` or set `pathgate:publicDiffs`.',
  foreign:
    'This repository is public, so only names are shown for an Application with a source elsewhere, which may be private.',
};

/** At most `room` characters. The lines are served first, and the diffs share what is left. */
export function effectsText(effects: Effect[], room: number): string {
  if (effects.length === 0) return '';
  const shown = effects.flatMap((effect) => (effect.rendered ? { ...effect, rendered: effect.rendered } : []));
  const heading = '#### What would change';
  const closing = fitted(closingLines(effects), CLOSING_CHARACTERS);
  const left = room - [heading, closing, ''].join('\n\n').length;
  const summaries = shared(shown.map(summaryOf), left - (ALL_CUT.length + 4) * shown.length);
  const diffs = shared(
    shown.map(({ rendered }) => folded(rendered.diffs, rendered.changes.length)),
    left - summaries.join('\n\n').length - 2,
  );
  return [heading, ...summaries.flatMap((summary, at) => [summary, diffs[at]]), closing].filter(Boolean).join('\n\n');
}

function closingLines(effects: Effect[]): string[] {
  const limit = `a preview renders at most ${plural(MOST_RENDERED, 'Application')}`;
  const byFault = new Map<string | undefined, string[]>();
  for (const { app, rendered, fault } of effects) if (!rendered) memoize(byFault, fault, () => []).push(app);
  const withheld = new Set(effects.flatMap(({ rendered }) => (rendered?.changes[0] && rendered.withheld) || []));
  const pastLimit = byFault.get(undefined);
  return [
    ...[...withheld].map((why) => `- ${WITHHELD[why]}`),
    ...(pastLimit ? [`- **No diff** for ${names(pastLimit)}, as ${limit}.`] : []),
    ...[...byFault].flatMap(([fault, apps]) => (fault ? `- **No diff** for ${names(apps)}, as ${span(fault)}` : [])),
  ];
}

function summaryOf(effect: Effect & { rendered: Rendered }): Elastic {
  const { changes } = effect.rendered;
  const title = `**${span(effect.app, LONGEST_NAME)}** ${verdictOn(effect)}`;
  const lines = [
    ...editLines(effect),
    ...changeLines(
      'Children',
      changes.filter(({ isChild }) => isChild),
    ),
    ...changeLines(
      'Resources',
      changes.filter(({ isChild }) => !isChild),
    ),
  ];
  return (room = Infinity) => `${title}\n${fitted(lines, room - title.length - REST)}`.trimEnd();
}

function verdictOn({ rendered, handling, editedBy, isNoop, hasFailed }: Effect & { rendered: Rendered }): string {
  const { changes, hasSecrets, edits } = rendered;
  if (isNoop) {
    if (hasFailed) return 'renders nothing new, but its last sync failed and may be tried again.';
    if (handling === 'unguarded' && edits) return 'renders nothing new, but is OutOfSync, so Argo CD may sync it.';
    return 'renders nothing new, so this starts no sync.';
  }
  return [
    changes.length > 0
      ? `differs in ${plural(changes.length, 'resource')}.`
      : 'shows no difference, and may still sync.',
    ...(hasSecrets ? ["Secrets' values are not compared."] : []),
    ...(editedBy ? [`Its ${editedBy} would also edit its spec, which is not rendered here.`] : []),
  ].join(' ');
}

function changeLines(label: string, changes: ResourceChange[]): string[] {
  return Object.entries(CHANGES).flatMap(([kind, words]) => {
    const own = changes.filter(({ change }) => change === kind).map(({ name }) => name);
    return own.length > 0 ? `- ${label} ${words}: ${names(own)}` : [];
  });
}

function editLines({ rendered, handling, isNoop = false, hasFailed }: Effect): string[] {
  const edits = rendered?.edits;
  if (!edits || !handling) return [];
  if ('fault' in edits) return [`- Its hand edits are not known, as ${span(edits.fault)}`];
  return Object.entries(OUTLOOKS).flatMap(([outlook, words]) => {
    const own = edits.filter((edit) => outlookOf(edit, handling, isNoop && !hasFailed) === outlook);
    const withCause = ({ name, cause }: NamedEdit): string =>
      outlook === 'cannot be kept' ? `${name}, as ${cause}` : name;
    return own.length > 0 ? `- ${words}: ${names(own.map(withCause), 2 * LONGEST_NAME)}` : [];
  });
}

/** The first, and then as many as keep the line short enough for the smallest share. */
function names(texts: string[], longest = LONGEST_NAME): string {
  const spans = texts.slice(0, NAMES_SHOWN).map((text) => span(text, longest));
  return firstFew(spans, Math.max(firstLines(spans, NAMES_CHARACTERS).length, 1), texts.length);
}
