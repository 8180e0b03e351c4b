import { type ExecFileException, execFile } from 'node:child_process';
import { resolve } from 'node:path';
import { promisify } from 'node:util';
import { InputError } from '../../core/errors.js';
import { clipped } from '../../core/util/clipped.js';

export interface HelmOptions {
  /** Value files, of which the last wins. */
  values: string[];
}

/** What one template printed. */
export interface Printed {
  /** From the chart's folder. */
  path: string;
  text: string;
}

const TIMEOUT_SECONDS = 60;
const OUTPUT_BYTES = 256 * 1024 * 1024;

/** Runs `helm template`, which reaches no cluster. Throws if there is no helm to run. */
export async function helmTemplate(
  chart: string,
  { values }: HelmOptions,
  namespace: string,
): Promise<Printed[] | { failure: string }> {
  // A whole path is neither a flag nor a URL. Helm reads --values as CSV, so a comma needs the quotes.
  const valueFlags = values.map((file) => `--values="${resolve(file).replaceAll('"', '""')}"`);
  const args = ['template', resolve(chart), `--namespace=${namespace}`, ...valueFlags];
  try {
    const limits = { timeout: TIMEOUT_SECONDS * 1000, killSignal: 'SIGKILL', maxBuffer: OUTPUT_BYTES } as const;
    return byTemplate((await promisify(execFile)('helm', args, limits)).stdout);
  } catch (error) {
    const { code, killed, stderr, message } = error as ExecFileException;
    if (code === 'ENOENT' || code === 'EACCES') {
      throw new InputError(`--helm cannot run helm (${message}). Install Helm, and put it on the PATH.`);
    }
    if (killed) return { failure: `it did not end within ${TIMEOUT_SECONDS} seconds` };
    const complaint = /^Error: (.*?)(?:\n\nUse --debug|$(?!\n.))/ms.exec(stderr ?? '')?.[1] ?? message;
    return { failure: clipped(complaint.replace(/\s+/g, ' ').trim()) };
  }
}

/** Helm heads each document with its template's path, which starts with the chart's name and not its folder's. */
function byTemplate(output: string): Printed[] {
  return output.split(/^---\n(?=# Source: )/m).flatMap((text) => {
    const path = /^# Source: [^/\n]*\/(.*)/.exec(text)?.[1];
    return text.trim() === '' ? [] : { path: path ?? 'Chart.yaml', text };
  });
}
