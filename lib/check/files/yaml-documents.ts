import { parseYaml } from '../../common/yaml.js';
import type { Documents } from './documents.js';
import { KUBECTL_SCHEMA } from './kubectl-schema.js';
import { FileError } from './text.js';

export function yamlDocuments(text: string, file: string): Documents {
  const parsed = parseYaml(text, KUBECTL_SCHEMA);
  if ('values' in parsed) return parsed;
  const { line, reason } = parsed;
  const around = text.split('\n', line).slice(-2).join('\n');
  throw new FileError(file, line, `this is not valid YAML (${reason}). ${cureFor(reason, around)}`);
}

function cureFor(reason: string, around: string): string {
  if (/^```/m.test(around)) return 'Remove the Markdown fence (```).';
  if (/\{[{%]/.test(around))
    return 'If it is a template, render it first, such as with "helm template". Otherwise put {{ … }} in quotes.';
  if (/^(?:<{7}|={7}|>{7})/m.test(around)) return 'Resolve the merge conflict.';
  if (around.includes('\u00a0')) return 'Replace the no-break spaces here or just above with plain ones.';
  if (reason.includes('duplicated')) return 'Remove one of the two, or put "---" between documents.';
  if (reason.includes('tab char')) return 'Indent with spaces.';
  if (/alias|tag/.test(reason)) return 'Put a value that starts with "*" or "!" in quotes.';
  return 'Check the indentation, quotes and brackets here and just above.';
}
