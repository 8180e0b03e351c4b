import { ROLLOUT_LABEL } from '../../argocd/annotations.js';
import { fieldsOf, isPlainObject } from '../../common/values.js';
import type { ManifestFile } from './manifest-files.js';
import { type Contents, type Found, type NearMiss, objectsIn } from './objects.js';
import { decodeText, FileError } from './text.js';
import { lineOfOurObject } from './unparsed.js';

const NAMES_OUR_KIND = new RegExp(
  String.raw`\bkind\W+(?:Application(?:Set)?|AppProject)(?:List)?\b|argoproj\.io/v1[^]{0,200}\bApplication\b|${ROLLOUT_LABEL}`,
);
const MAY_BE_NEAR = /\b(?:destinations?|generators|sourceRepos)["']?\s*:|\bapiVersion\W+argo|pathgate|rollout\.yaml/i;
const HELM_ACTION = /\{\{-?\s*(?:\.Values|\.Release|\.Chart|\$|(?:include|template|toYaml|range|if|with|define|end)\b)/;
const TO_APPS = 'and give --apps the output, or pipe it to "--apps -".';

type Wording = Pick<NearMiss, 'code' | 'message' | 'fix' | 'chart'>;

const MISNAMED: Wording = {
  code: 'file-skipped',
  message: 'This file holds Argo CD objects, but its name does not end in .yaml, .yml or .json, so it was skipped.',
  fix: 'Rename it.',
};

/**
 * Most files of a repository are none of our business, and neither are their faults.
 * Throws for a broken file that names one of our kinds and is no template.
 */
export function readFolderFile({ path, type, chart }: ManifestFile, bytes: Buffer): Contents {
  // Not decoded, so that an Application in a wrong or mixed encoding is still noticed, and reported.
  const roughText = bytes.toString('latin1').replaceAll('\0', '');
  const named = NAMES_OUR_KIND.test(roughText);
  if (!named && !MAY_BE_NEAR.test(roughText)) return { found: [], nearMisses: [] };

  const skipped = (wording: Wording, at?: number): Contents => {
    const line = lineOfOurObject(roughText.replace(/^[\x80-\xff]+/, ''));
    return { found: [], nearMisses: line === undefined ? [] : [{ ...wording, file: path, line: at ?? line }] };
  };
  if (type === 'misnamed') return skipped(MISNAMED);
  // Helm passes a template with no action on as it is.
  if (type === 'template' || (chart !== undefined && roughText.includes('{{'))) return skipped(notRendered(chart));
  try {
    return withoutTemplates(objectsIn(decodeText(bytes, path), path), roughText);
  } catch (error) {
    if (!(error instanceof FileError)) throw error;
    const line = error.line ?? 1;
    const around = roughText.split(/\r\n?|\n/).slice(Math.max(0, line - 2), line);
    if (HELM_ACTION.test(around.join('\n'))) return skipped(notRendered(chart));
    if (named && chart === undefined) throw error;
    const message = `This file seems to hold Argo CD objects, but ${error.reason}`;
    return skipped({ code: 'file-skipped', message, fix: 'Repair it; it was not checked.' }, line);
  }
}

/** Unquoted, `name: {{ .Values.name }}` is valid YAML for a mapping. */
function withoutTemplates(contents: Contents, text: string): Contents {
  const isTemplate = ({ object }: Found): boolean => isPlainObject(fieldsOf(object.metadata).name);
  if (!contents.found.some(isTemplate) || !HELM_ACTION.test(text)) return contents;
  const templates = contents.found
    .filter(isTemplate)
    .map(({ file, lineOf }) => ({ ...notRendered(undefined), file, line: lineOf(['kind']) }));
  return {
    found: contents.found.filter((one) => !isTemplate(one)),
    nearMisses: [...contents.nearMisses, ...templates],
  };
}

function notRendered(chart: string | undefined): Wording {
  return {
    code: 'template-not-rendered',
    message: 'This template holds Argo CD objects, which were not read.',
    ...(chart !== undefined && { chart }),
    fix:
      chart === undefined
        ? `Render it with its own tool, such as "helm template" or "jsonnet", ${TO_APPS}`
        : `Give --helm, with --helm-values for your values. Or run "helm template ${chart}", ${TO_APPS}`,
  };
}
