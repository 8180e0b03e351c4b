// A source that lends optional value files may rightly watch paths that match no file yet.

import { type Application, hasSourceList, sourcesOf } from '../argocd/application.js';
import type { Settings } from '../common/settings.js';
import { fieldsOf } from '../common/values.js';
import { fixedDirOf } from './inputs/globs.js';
import { type ValueFile, valueFilePath, valueFilesOf } from './inputs/helm-values.js';
import { storedRenderSpecOf } from './inputs/render-spec.js';
import { isWithin } from './inputs/repo-path.js';
import { decodeOptions } from './inputs/source-options.js';
import { variablesOf } from './inputs/variables.js';
import { pathMatches } from './paths.js';

/** Whether all that is read of this source is optional, and `paths` cover it. Mistyped paths do not. */
export function coversOptionalFiles(app: Application, index: number, paths: string[], settings: Settings): boolean {
  const mayLack = sourcesOf(app).some(({ helm }) => fieldsOf(helm).ignoreMissingValueFiles === true);
  if (!mayLack || !hasSourceList(app) || paths.includes('')) return false;
  const renderSpec = storedRenderSpecOf(app, settings);
  const { ref, lends } = renderSpec.sources[index] ?? {};
  if (!lends || ref === undefined) return false;
  const lent = renderSpec.sources
    .flatMap((source) => valueFilesOf(decodeOptions(source.options).helm ?? {}, [ref], variablesOf(renderSpec, source)))
    .filter((file) => file.ref === ref);
  return lent.length > 0 && lent.every((file) => file.optional && paths.some((item) => covers(item, file)));
}

function covers(item: string, file: ValueFile): boolean {
  const path = valueFilePath(file, { written: '', real: '' });
  if (path === undefined || file.form === 'variable') return false;
  if (file.form === 'name') return pathMatches(item, path);
  // The annotation's patterns know no `**`, braces or `[!`.
  return isWithin(item, fixedDirOf(path)) || (item === path && !/\*\*|\{|\[!/.test(path));
}
