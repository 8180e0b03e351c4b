import { type Document, isMap, isNode, isScalar, isSeq, LineCounter, type Pair, parseAllDocuments, visit } from 'yaml';
import { z } from 'zod';
import { messageOf } from '../errors.js';
import { parseGoDuration } from '../kubernetes/go-duration.js';
import { type LabelSelector, labelSelectorSchema } from '../kubernetes/selector.js';
import { type RolloutFile, rolloutFileSchema } from './format.js';

const DEFAULT_TIMEOUT = '30m';
const MAX_LENGTH = 128 * 1024;

const amountSchema = z.union([z.object({ count: z.int().min(1) }), z.object({ percent: z.number().gt(0).max(100) })]);

const stageSchema = z.object({
  name: z.string(),
  selector: labelSelectorSchema,
  maxTargets: amountSchema.optional(),
  maxParallel: amountSchema.optional(),
  soakSeconds: z.number().min(0),
  timeoutSeconds: z.number().positive(),
});

/** A rollout once it is parsed, as it is stored and queued. */
export const rolloutSpecSchema = z.object({ selector: labelSelectorSchema, stages: z.array(stageSchema) });

export type Amount = z.infer<typeof amountSchema>;
export type Stage = z.infer<typeof stageSchema>;
export type RolloutSpec = z.infer<typeof rolloutSpecSchema>;

interface Fault {
  offset: number;
  cause: string;
}

type ParsedRollout = { spec: RolloutSpec } | { error: { line: number; cause: string }; selector?: LabelSelector };

/** A percentage rounds down, and is at least 1. */
export function amountOf(amount: Amount, total: number): number {
  return 'count' in amount ? amount.count : Math.max(1, Math.floor((total * amount.percent) / 100));
}

/** An invalid rollout still gives its selector where that is sound, so that only its own Applications are held. */
export function parseRollout(text: string): ParsedRollout {
  if (text.length > MAX_LENGTH) return { error: { line: 1, cause: 'the rollout is larger than 128 KB; shorten it' } };
  const source = text.replace(/^\ufeff/, '').replace(/\r\n?/g, '\n');
  const lineCounter = new LineCounter();
  const options = { lineCounter, merge: true, prettyErrors: false, logLevel: 'error' } as const;
  const [document, second] = parseAllDocuments(source, options).filter((parsed) => !isEmpty(parsed));
  if (!document) return { error: { line: 1, cause: 'the rollout is empty; give it a selector and stages' } };

  const result = second
    ? { offset: second.range[0], cause: 'a second document starts here; put each rollout in its own ConfigMap' }
    : readDocument(document);
  if ('spec' in result) return result;
  const { line } = lineCounter.linePos(Math.min(result.offset, source.trimEnd().length));
  const selector = second ? undefined : soundSelector(document);
  return { error: { line: Math.max(1, line), cause: result.cause }, ...(selector && { selector }) };
}

function isEmpty({ contents, errors }: Document): boolean {
  return errors.length === 0 && (contents === null || (isScalar(contents) && contents.value === null));
}

function readDocument(document: Document): { spec: RolloutSpec } | Fault {
  const [error] = document.errors;
  if (error) return { offset: error.pos[0], cause: `this is not valid YAML: ${error.message}` };
  try {
    const parsed = rolloutFileSchema.safeParse(document.toJS(), { error: explain });
    return parsed.success ? { spec: toSpec(parsed.data) } : firstFault(document, parsed.error.issues);
  } catch (thrown) {
    return { offset: brokenAliasOffset(document), cause: `this is not valid YAML: ${messageOf(thrown)}` };
  }
}

function brokenAliasOffset(document: Document): number {
  let offset = 0;
  visit(document, {
    Alias(_, alias) {
      if (alias.resolve(document)) return undefined;
      offset = alias.range?.[0] ?? 0;
      return visit.BREAK;
    },
  });
  return offset;
}

function explain(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === 'invalid_key') return issue.issues[0]?.message;
  if (issue.code === 'unrecognized_keys' && issue.inst instanceof z.ZodObject) {
    return `this key is unknown; the keys here are ${Object.keys(issue.inst.shape).join(', ')}`;
  }
  if (issue.code !== 'invalid_type') return undefined;
  if (issue.input === undefined) return 'this key is required; add it';
  if (issue.expected === 'string') return 'this must be text; put it in quotes';
  return issue.expected === 'array' ? 'this must be a list' : 'this must be a mapping of keys to values';
}

/** An unknown key comes first, since a misspelling also makes the right key go missing. */
function firstFault(document: Document, issues: z.core.$ZodIssue[]): Fault {
  const unknown = issues.filter(({ code }) => code === 'unrecognized_keys');
  const faults = (unknown.length > 0 ? unknown : issues).map((issue) => {
    const path = issue.code === 'unrecognized_keys' ? [...issue.path, ...issue.keys.slice(0, 1)] : issue.path;
    const field = path.length > 0 ? z.core.toDotPath(path) : 'the rollout';
    return { offset: offsetOf(document, path), cause: `${field}: ${issue.message}` };
  });
  return faults.reduce((first, fault) => (fault.offset < first.offset ? fault : first));
}

/** Where a field is, or the nearest thing around it that the text has. */
function offsetOf(document: Document, path: PropertyKey[]): number {
  let node: unknown = document.contents;
  let offset = startOf(node) ?? 0;
  for (const key of path) {
    const [pair] = pairsNamed(node, String(key));
    node = isSeq(node) ? node.items[Number(key)] : pair?.value;
    offset = startOf(pair ? pair.key : node) ?? offset;
  }
  return offset;
}

function pairsNamed(node: unknown, name: string): Pair[] {
  return isMap(node) ? node.items.filter(({ key }) => isScalar(key) && String(key.value) === name) : [];
}

function startOf(node: unknown): number | undefined {
  return isNode(node) ? node.range?.[0] : undefined;
}

function soundSelector(document: Document): LabelSelector | undefined {
  const [pair, duplicate] = pairsNamed(document.contents, 'selector');
  if (!pair || duplicate || !isNode(pair.value)) return undefined;
  const [start = 0, , end = 0] = pair.value.range ?? [];
  if (document.errors.some(({ pos }) => pos[1] >= start && pos[0] <= end)) return undefined;
  try {
    return labelSelectorSchema.safeParse(pair.value.toJS(document)).data;
  } catch {
    // It holds an alias that leads nowhere.
    return undefined;
  }
}

function toSpec({ selector, stages, timeout = DEFAULT_TIMEOUT }: RolloutFile): RolloutSpec {
  return {
    selector,
    stages: stages.map((stage) => ({
      name: stage.name,
      selector: stage.selector ?? {},
      ...(stage.maxTargets !== undefined && { maxTargets: toAmount(stage.maxTargets) }),
      ...(stage.maxParallel !== undefined && { maxParallel: toAmount(stage.maxParallel) }),
      soakSeconds: toSeconds(stage.soak ?? '0s'),
      timeoutSeconds: toSeconds(stage.timeout ?? timeout),
    })),
  };
}

function toAmount(written: number | string): Amount {
  return typeof written === 'number' ? { count: written } : { percent: Number.parseInt(written, 10) };
}

function toSeconds(duration: string): number {
  return Math.ceil((parseGoDuration(duration) ?? 0) / 1000);
}
