import { z } from 'zod';
import { parseGoDuration } from '../kubernetes/go-duration.js';
import { labelSelectorSchema } from '../kubernetes/selector.js';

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
