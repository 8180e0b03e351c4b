import { type ExecFileException, execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { basename, dirname, join, normalize, resolve, sep } from 'node:path';
import { promisify } from 'node:util';
import { InputError } from '../../common/errors.js';
import { redacted } from '../../common/redact.js';
import { objectName } from '../../common/values.js';
import { type Manifests, manifestsOf, repeated } from '../files/manifests.js';
import { objectsIn } from '../files/objects.js';
import { FileError, readText } from '../files/text.js';

export interface FleetFiles extends Manifests {
  /** The folders of the charts that were rendered. */
  charts?: string[];
}

const GROUPS = ['applications', 'applicationSets', 'projects', 'rollouts'] as const;

/** Renders the chart in `dir`, and names each object's template under `chart`. `dir` may be a copy of `chart`. */
export async function renderChart(
  chart: string,
  helm: HelmOptions,
  namespace: string,
  dir = chart,
): Promise<Manifests | { failure: string }> {
  const printed = await helmTemplate(dir, helm, namespace);
  if ('failure' in printed)
    return { failure: dir === chart ? printed.failure : printed.failure.replaceAll(dir, chart) };
  try {
    const contents = printed.map(({ path, text }) => {
      const { found, nearMisses } = objectsIn(text, join(chart, path));
      // Line numbers in Helm's output do not match those of the template.
      return {
        found: found.map((one) => ({ ...one, lineOf: () => 1 })),
        nearMisses: nearMisses.map((one) => ({ ...one, line: 1 })),
      };
    });
    return manifestsOf(contents, [], namespace);
  } catch (error) {
    if (!(error instanceof FileError)) throw error;
    return { failure: `in what ${error.file} prints, ${error.reason}` };
  }
}

/** Renders the charts whose templates hold Applications, and `path` itself if it is a chart. */
export async function withCharts(
  read: FleetFiles,
  path: string,
  helm: HelmOptions,
  namespace: string,
): Promise<FleetFiles> {
  // A missing values file fails the command here, so that it is not blamed on a chart.
  for (const file of helm.values) await readText(file);
  const named = [...(isChart(path) ? [path] : []), ...read.nearMisses.flatMap(({ chart }) => chart ?? [])];
  const charts = [...new Set(named.map((chart) => outermostChart(join(chart, '.'))))];
  const isKept = ({ file }: { file: string }): boolean =>
    !charts.some((chart) => ['templates', 'charts'].some((dir) => normalize(file).startsWith(join(chart, dir, sep))));
  const files: FleetFiles = { ...read, charts, nearMisses: read.nearMisses.filter(isKept) };
  for (const group of GROUPS) files[group] = read[group].filter(isKept);
  files.unreadable = read.unreadable.filter(isKept);

  for (const chart of charts) {
    const rendered = await renderChart(chart, helm, namespace);
    if ('failure' in rendered) {
      const cause = `"helm template" failed: ${rendered.failure.replace(/\.$/, '')}. If it lacks values, give --helm-values.`;
      files.unreadable.push({ file: join(chart, 'Chart.yaml'), line: 1, cause });
      continue;
    }
    files.unreadable.push(...rendered.unreadable);
    files.nearMisses.push(...rendered.nearMisses);
    for (const group of GROUPS) {
      const taken = new Set(files[group].map(({ object }) => objectName(object)));
      for (const located of rendered[group]) {
        if (taken.has(objectName(located.object))) files.unreadable.push(repeated(located));
        else files[group].push(located);
      }
    }
  }
  return files;
}

function isChart(dir: string): boolean {
  return existsSync(join(dir, 'Chart.yaml'));
}

/** A subchart is rendered with its parent, whose values it gets. */
function outermostChart(chart: string): string {
  const parent = dirname(dirname(chart));
  return basename(dirname(chart)) === 'charts' && isChart(parent) ? outermostChart(parent) : chart;
}

export interface HelmOptions {
  /** Value files, of which the last wins. */
  values: string[];
}

/** What one template printed. */
export interface Printed {
  /** Relative to the chart's folder. */
  path: string;
  text: string;
}

const TIMEOUT_SECONDS = 60;
const OUTPUT_BYTES = 256 * 1024 * 1024;

/** Runs `helm template`, which reaches no cluster. Throws if there is no helm to run. */
async function helmTemplate(
  chart: string,
  { values }: HelmOptions,
  namespace: string,
): Promise<Printed[] | { failure: string }> {
  // An absolute path cannot pass for a flag or a URL. Helm reads --values as CSV, so a comma needs the quotes.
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
    return { failure: redacted(complaint).replace(/\s+/g, ' ').trim() };
  }
}

/** Helm heads each document with its template's path, which starts with the chart's name and not its folder's. */
function byTemplate(output: string): Printed[] {
  return output.split(/^---\n(?=# Source: )/m).flatMap((text) => {
    const path = /^# Source: [^/\n]*\/(.*)/.exec(text)?.[1];
    return text.trim() === '' ? [] : { path: path ?? 'Chart.yaml', text };
  });
}
