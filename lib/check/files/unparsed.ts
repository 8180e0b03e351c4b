import { ROLLOUT_LABEL } from '../../argocd/annotations.js';
import { isNearArgoApi, nearArgoKind } from './kinds.js';

interface Entry {
  line: number;
  column: number;
  key: string;
  /** Its first word, without quotes. */
  value: string;
}

const ENTRY = /^([\s{-]*)["']?([\w./]+)["']?\+?\s*:\s*["']?([^\s"',]*)/;

/** The line of the first of our objects in a text that cannot be parsed, as far as its lines show. */
export function lineOfOurObject(text: string): number | undefined {
  const documents: Entry[][] = [[]];
  for (const [index, line] of text.split(/\r\n?|\n/).entries()) {
    const [, indent = '', key, value = ''] = ENTRY.exec(line) ?? [];
    if (line.startsWith('---')) documents.push([]);
    else if (key) documents.at(-1)?.push({ line: index + 1, column: indent.length, key, value });
  }
  return documents.map(ourEntry).find(Boolean)?.line;
}

/** A kind is also named in references, in a CRD, and by other tools. An object has its API and its spec beside it. */
function ourEntry(entries: Entry[]): Entry | undefined {
  const columnsOf = (test: (entry: Entry) => boolean): Set<number> =>
    new Set(entries.filter(test).map(({ column }) => column));
  const has = (name: string): boolean => entries.some(({ key }) => key === name);
  const argoApi = columnsOf(({ key, value }) => key === 'apiVersion' && isNearArgoApi(value));
  const body = columnsOf(({ key }) => key === 'metadata' || key === 'spec');
  const hasOurSpec = has('destination') && has('repoURL') && has('metadata');
  const kinds = entries.filter(({ key }) => key.toLowerCase() === 'kind');
  const kind = kinds.find(({ column, value }) => {
    if (!nearArgoKind(value)) return value.startsWith('{{') && column === 0 && hasOurSpec;
    if (argoApi.has(column)) return column === 0 || body.has(column);
    return column === 0 && (hasOurSpec || !has('apiVersion'));
  });
  const spec = kinds.length === 0 && hasOurSpec ? entries.find(({ key }) => key === 'metadata') : undefined;
  return kind ?? spec ?? entries.find(({ key }) => key === ROLLOUT_LABEL);
}
