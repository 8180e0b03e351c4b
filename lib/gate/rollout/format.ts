import { Type } from 'js-yaml';
import { z } from 'zod';
import { type LabelSelector, labelSelectorSchema } from '../../common/selector.js';
import { parseGoDuration } from '../../common/time.js';
import { isPlainObject } from '../../common/values.js';
import { KUBERNETES_SCHEMA, parseYaml, type YamlFault } from '../../common/yaml.js';

const MAX_STAGES = 100;
const AMOUNT = 'write a whole number from 1 up, or a percentage from 1% to 100%';
const DURATION = 'write a duration such as 90s, 10m or 1h30m';

const amount = z.union([z.int(AMOUNT).min(1, AMOUNT), z.string().regex(/^(?:100|[1-9]\d?)%$/, AMOUNT)], AMOUNT);

const duration = z
  .string(DURATION)
  .regex(/^(?:\d+(?:\.\d+)?[hms])+$/, { message: DURATION, abort: true })
  .refine((text) => parseGoDuration(text) !== undefined, 'this duration is too long');

const timeout = duration.regex(/[1-9]/, 'a time-out must be longer than zero');

const stage = z.strictObject({
  name: z
    .string()
    .max(100)
    .regex(/\S/, 'a stage needs a name')
    .describe('Shown in status and in alarms. No two stages may share it.'),
  selector: labelSelectorSchema.optional().describe("Which of the rollout's Applications it takes. By default, all."),
  maxTargets: amount.optional().describe('The most Applications that it takes. The rest go on to later stages.'),
  maxParallel: amount.optional().describe('The most of its Applications that move at once.'),
  soak: duration.optional().describe('How long its Applications must stay healthy before the next stage starts.'),
  timeout: timeout.optional().describe('How long it may take before the rollout halts.'),
});

/** A rollout as people write it. `schemas/rollout.schema.json` is generated from this. */
export const rolloutFileSchema = z
  .strictObject({
    version: z.literal(1, 'the only version is 1').optional().describe('The version of this format.'),
    selector: labelSelectorSchema.describe('The Applications that this rollout governs, by their labels.'),
    timeout: timeout.optional().describe('The time-out of stages that set none. By default, 30m.'),
    stages: z
      .array(stage)
      .min(1, 'list at least one stage')
      .max(MAX_STAGES, `a rollout has at most ${MAX_STAGES} stages`)
      .superRefine((stages, context) => {
        const index = stages.findIndex(({ name }, at) => stages.findIndex((other) => other.name === name) < at);
        if (index === -1) return;
        context.addIssue({
          code: 'custom',
          path: [index, 'name'],
          message: 'an earlier stage has this name; rename one',
        });
      })
      .describe('The stages, in the order in which they move.'),
  })
  .meta({ title: 'pathgate rollout', description: 'The key rollout.yaml of a ConfigMap labelled pathgate/rollout.' });

export type RolloutFile = z.infer<typeof rolloutFileSchema>;

const DEFAULT_TIMEOUT = '30m';
const MAX_LENGTH = 128 * 1024;

/** As YAML 1.2 has it: `0b10` is text, so it can be a label's value, and an unknown tag is ignored. */
const YAML_SCHEMA = KUBERNETES_SCHEMA.extend({
  implicit: [
    new Type('tag:yaml.org,2002:int', {
      kind: 'scalar',
      resolve: (text: string) => /^(?:[-+]?\d+|0o[0-7]+|0x[\da-fA-F]+)$/.test(text),
      construct: Number,
    }),
  ],
  explicit: (['scalar', 'sequence', 'mapping'] as const).map(
    (kind) => new Type('', { kind, multi: true, construct: (value: unknown) => value ?? '' }),
  ),
});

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
  line: number;
  cause: string;
}

type ParsedRollout = { spec: RolloutSpec } | { error: Fault; selector?: LabelSelector };

/** A percentage rounds down, and is at least 1. */
export function amountOf(amount: Amount, total: number): number {
  return 'count' in amount ? amount.count : Math.max(1, Math.floor((total * amount.percent) / 100));
}

/** An invalid rollout still gives its selector where that is sound, so that only its own Applications are held. */
export function parseRollout(text: string): ParsedRollout {
  if (text.length > MAX_LENGTH) return { error: { line: 1, cause: 'the rollout is larger than 128 KB; shorten it' } };
  const source = text.replace(/^\ufeff/, '').replace(/\r\n?/g, '\n');
  const yaml = parseYaml(source, YAML_SCHEMA);
  if ('reason' in yaml) return invalid(syntaxFault(source, yaml), selectorAlone(source));
  const [first, second] = yaml.values.flatMap((value, index) => (value === null ? [] : [index]));
  if (first === undefined) return invalid({ line: 1, cause: 'the rollout is empty; give it a selector and stages' });
  if (second !== undefined) {
    const line = source.split('\n', yaml.lineOf(second, [])).findLastIndex((text) => /^(?:---|\.\.\.)/.test(text)) + 1;
    return invalid({ line, cause: 'a second document starts here; put each rollout in its own ConfigMap' });
  }
  const document = yaml.values[first];
  const parsed = rolloutFileSchema.safeParse(document, { error: explain });
  if (parsed.success) return { spec: toSpec(parsed.data) };
  return invalid(
    firstFault(parsed.error.issues, (path) => yaml.lineOf(first, path)),
    document,
  );
}

function invalid(error: Fault, document?: unknown): ParsedRollout {
  const selector = isPlainObject(document) && labelSelectorSchema.safeParse(document.selector).data;
  return { error, ...(selector && { selector }) };
}

/** js-yaml takes a key without its colon for text that goes on, and stumbles only at the next key. */
function syntaxFault(source: string, { line, reason, isPastLimit }: YamlFault): Fault {
  if (isPastLimit) return { line, cause: `${reason}; write the values out` };
  const lines = source.split('\n', line).map((text) => text.replace(/(?:^|\s)#.*/, ''));
  const indent = lines.pop()?.search(/\S/) ?? 0;
  const above = lines.findLastIndex((text) => text.trim() !== '');
  const keyColumn = /^( *(?:- +)?)\w(?!.*:(?:\s|$))/.exec(lines[above] ?? '')?.[1]?.length;
  return keyColumn !== undefined && keyColumn <= indent && /multiline key|bad indentation|separator/.test(reason)
    ? { line: above + 1, cause: 'this is not valid YAML: a key needs a colon and a space after it' }
    : { line, cause: `this is not valid YAML: ${reason}` };
}

/** Reads the lines from `selector:` to the next key beside it, which a fault elsewhere leaves readable. */
function selectorAlone(source: string): unknown {
  const indent = /^ *(?=[\w"'])/m.exec(source)?.[0] ?? '';
  const sections = source.split(new RegExp(String.raw`^(?=${indent}["']?\w+["']? *:)`, 'm'));
  const yaml = parseYaml(sections.filter((text) => /^ *["']?selector\b/.test(text)).join(''), YAML_SCHEMA);
  return 'values' in yaml && yaml.values.length === 1 ? yaml.values[0] : undefined;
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
function firstFault(issues: z.core.$ZodIssue[], lineOf: (path: PropertyKey[]) => number): Fault {
  const unknown = issues.filter(({ code }) => code === 'unrecognized_keys');
  const faults = (unknown.length > 0 ? unknown : issues).map((issue) => {
    const path = issue.code === 'unrecognized_keys' ? [...issue.path, ...issue.keys.slice(0, 1)] : issue.path;
    const field = path.length > 0 ? z.core.toDotPath(path) : 'the rollout';
    return { line: lineOf(path), cause: `${field}: ${issue.message}` };
  });
  return faults.reduce((first, fault) => (fault.line < first.line ? fault : first));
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
