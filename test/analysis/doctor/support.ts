import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { dump as stringify } from 'js-yaml';
import { createExaminer } from '../../../lib/analysis/doctor/examine.js';
import { inputFinder } from '../../../lib/analysis/doctor/sources.js';
import { parseApplication } from '../../../lib/argocd/application.js';
import { configOf } from '../../../lib/gate/config.js';
import { ignoreMatcher } from '../../../lib/watch/ignore.js';
import { pathMatches } from '../../../lib/watch/paths.js';
import { REFRESH_SETTINGS } from '../../rig/settings.js';

export const FLEET = 'https://github.com/acme/fleet.git';
export const PATHS = 'argocd.argoproj.io/manifest-generate-paths';

export const link = (target) => ({ content: target, mode: '120000' as const });
export const yaml = (value) => stringify(value);

/** A value is a file's text, or what `link` gives. `reads` records every read. */
export function snapshotOf(files) {
  const kinds = { 120000: 'symlink', 160000: 'submodule' };
  const reads = [];
  return {
    reads,
    files: new Map(Object.entries(files).map(([path, file]) => [path, kinds[file.mode] ?? 'file'])),
    async read(path) {
      reads.push(path);
      return files[path].content ?? files[path];
    },
  };
}

export function writeFiles(dir, files) {
  for (const [path, file] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    if (typeof file === 'string') writeFileSync(join(dir, path), file);
    else symlinkSync(file.content, join(dir, path));
  }
}

/** By default `apps/cart` of the fleet, with the paths `.`. Null paths leave the annotation out. */
export function manifest({ name = 'cart', paths = '.', source, sources, annotations, metadata, spec } = {}) {
  const inFleet = (one) => ({ repoURL: FLEET, targetRevision: 'main', ...one });
  return {
    apiVersion: 'argoproj.io/v1alpha1',
    kind: 'Application',
    metadata: {
      name,
      namespace: 'argocd',
      uid: name,
      annotations: { ...(paths !== null && { [PATHS]: paths }), ...annotations },
      ...metadata,
    },
    spec: {
      ...(sources ? { sources: sources.map(inFleet) } : { source: inFleet({ path: `apps/${name}`, ...source }) }),
      ...spec,
    },
  };
}

export const application = (options) => parseApplication(manifest(options)).application;

/** `repositories` has a snapshot for each URL that can be read. */
export function examinerOf(repositories, { rollouts = [], settings } = {}) {
  return createExaminer({
    settings: { ...REFRESH_SETTINGS, ...settings },
    snapshots: async (url) => repositories[url] ?? { why: 'no-access' },
    rollouts,
  });
}

export const examine = (files, options, surroundings) =>
  examinerOf({ [FLEET]: snapshotOf(files) }, surroundings)(application(options));

export const codesOf = (findings) => findings.map(({ code }) => code);

export function discover(files, options) {
  const snapshot = snapshotOf(files);
  const app = application(options);
  return inputFinder(async () => snapshot, REFRESH_SETTINGS)(app, configOf(app, REFRESH_SETTINGS));
}

/** The existing files that doctor takes for an Application's inputs, for certain or not. */
export async function inputsOf(files, options, certainties = ['read', 'possible']) {
  const sources = await discover(files, options);
  const inputs = sources.flatMap(({ readings }) => readings.flatMap((reading) => [...reading.inputs]));
  return [...new Set(inputs.filter(([, certainty]) => certainties.includes(certainty)).map(([path]) => path))].sort();
}

export const errorsIn = (findings) => findings.filter(({ severity }) => severity === 'error');

/** The manifest with the paths that the findings propose, and with the exceptions that they advise. */
export function withAdvice({ metadata, ...rest }, findings) {
  const annotations = { ...metadata.annotations };
  for (const { annotation, fix } of findings) {
    const exceptions = /such as "(.*)"/.exec(fix)?.[1];
    if (annotation) annotations[PATHS] = annotation;
    if (exceptions) annotations['pathgate/ignore'] += `;${exceptions}`;
  }
  return { ...rest, metadata: { ...metadata, annotations } };
}

export function isMovedBy(app, file) {
  const { sources, ignore } = configOf(app, REFRESH_SETTINGS);
  return !ignoreMatcher(ignore)(file) && sources.some(({ paths }) => paths.some((item) => pathMatches(item, file)));
}
