import { parseYaml } from '../../core/util/yaml.js';
import type { Documents } from './documents.js';
import { FileError } from './text.js';

export function yamlDocuments(text: string, file: string): Documents {
  const parsed = parseYaml(text);
  if ('values' in parsed) return parsed;
  const { line, reason } = parsed;
  const around = text.split('\n', line).slice(-2).join('\n');
  throw new FileError(file, line, `this is not valid YAML (${reason}). ${cureFor(reason, around)}`);
}

function cureFor(reason: string, around: string): string {
  if (/^```/m.test(around)) return 'Remove the Markdown fence (```).';
  if (around.includes('\u00a0')) return 'Replace the no-break spaces here or just above with plain ones.';
  if (reason.includes('duplicated')) return 'Remove one of the two, or put "---" between documents.';
  if (reason.includes('tab char')) return 'Indent with spaces.';
  if (/alias|tag/.test(reason)) return 'Put a value that starts with "*" or "!" in quotes.';
  return 'Check the indentation, quotes and brackets here and just above.';
}
