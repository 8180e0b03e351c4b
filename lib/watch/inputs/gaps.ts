import { messageOf } from '../../common/errors.js';
import { clipped, firstFew } from '../../common/text.js';
import type { Absence } from './snapshot.js';

/** Who names a file. `path` is the naming file or kustomization; the others without one are parts of the source. */
export type Referrer =
  | { kind: 'path' | 'chart' | 'directory'; path: string }
  | { kind: 'source-path' | 'source-options' | 'overrides' | 'value-files' | 'import' };

/** A name as it is written, and by whom. */
export interface Naming {
  by: Referrer;
  name: string;
}

/** Where discovery could not go on, so that a source may read more than was found. Paths start at the root. */
export type Gap =
  // A name that leads nowhere. `link` is the last symlink on the way.
  | ({ kind: 'missing' | 'submodule'; path: string } & Naming)
  | ({ kind: 'outside' | 'symlink-loop'; link?: string } & Naming)
  | ({ kind: 'wrong-kind'; wanted: 'file' | 'directory' } & Naming)
  | { kind: 'no-kustomization'; dir: string }
  | { kind: 'no-value-file'; pattern: string }
  | { kind: 'unknown-ref'; valueFile: string }
  | { kind: 'linked-source'; link: string; dir: string }
  // Something that includes itself.
  | { kind: 'include-loop'; ring: string[] }
  | { kind: 'chart-loop'; link: string; dir: string }
  // What only rendering would show.
  | { kind: 'plugin'; dir: string }
  | { kind: 'kustomize-plugin'; plugin?: string; by: Referrer }
  | { kind: 'plugin-config'; by: Referrer; cause: string }
  | { kind: 'renders-commit'; field: string }
  | { kind: 'variable'; valueFile: string }
  | { kind: 'foreign-value-file'; valueFile: string }
  | { kind: 'unresolved-import'; path: string; name: string }
  | { kind: 'remote'; urls: string[] }
  | { kind: 'own-remote'; url: string }
  // A directory's `include` or `exclude`.
  | { kind: 'bad-pattern'; field: 'include' | 'exclude' }
  | { kind: 'unsure-pattern' }
  // What could not be read.
  | { kind: 'invalid-yaml'; path: string; cause: string }
  | { kind: 'read-failed'; subject: string; cause: string; error: unknown }
  | { kind: 'repository-unreadable'; repository: string; ref: string; cause: string }
  | { kind: 'no-files'; repository: string; absence: Absence };

export function failedRead(subject: string, error: unknown): Gap {
  return { kind: 'read-failed', subject, cause: messageOf(error), error };
}

const URLS_SHOWN = 3;
const RING_SHOWN = 6;
/** So that the cause, which follows the name, is not cut off. */
const NAME_SHOWN = 200;

/** Whole sentences. */
export function gapText(gap: Gap): string {
  switch (gap.kind) {
    case 'missing':
      return `${naming(gap)}, but there is no ${gap.path} in Git.`;
    case 'submodule':
      return `${naming(gap)}, in the submodule ${gap.path}. Its files were not read.`;
    case 'outside':
      return `${naming(gap)}, which leaves the repository${through(gap.link)}.`;
    case 'symlink-loop':
      return `${naming(gap)}, which goes round in a loop${through(gap.link)}.`;
    case 'wrong-kind':
      return `${naming(gap)}, which is not a ${gap.wanted}.`;
    case 'no-kustomization':
      return `${gap.dir || 'The root'} is used as a kustomization, but has no kustomization.yaml.`;
    case 'no-value-file':
      return `No value file matches ${gap.pattern}.`;
    case 'unknown-ref':
      return `The value file ${gap.valueFile} names a ref that no source has.`;
    case 'include-loop': {
      const ring = gap.ring.length > RING_SHOWN + 1 ? [...gap.ring.slice(0, RING_SHOWN), '…', gap.ring[0]] : gap.ring;
      return `These include each other, so nothing can be rendered: ${ring.join(' -> ')}.`;
    }
    case 'chart-loop':
      return `${gap.link} leads back to ${gap.dir || 'the root'}, so Helm would never finish.`;
    case 'plugin':
      return `A config management plugin renders ${gap.dir || 'the root'}, so what it reads cannot be known.`;
    case 'kustomize-plugin':
      return `It runs the kustomize plugin ${gap.plugin ?? '(no kind)'}, so what it reads cannot be known.`;
    case 'plugin-config':
      return `${referrer(gap.by)} makes a kustomize plugin's configuration with ${gap.cause}, so what the plugin reads cannot be known.`;
    case 'linked-source':
      return `The source's path ${gap.link} is a symlink. Argo CD finds no manifests through it, and detects neither kustomize nor Helm.`;
    case 'renders-commit':
      return `${gap.field} puts the commit into the manifests, so they can follow files that it does not read.`;
    case 'variable':
      return `The value file ${gap.valueFile} holds the revision that is rendered, so its name is not known.`;
    case 'foreign-value-file':
      return `An override names ${gap.valueFile}, which the source that holds it does not watch.`;
    case 'unresolved-import':
      return `${gap.path} imports ${gap.name}, which is not in Git.`;
    case 'remote':
      return `It fetches ${firstFew(gap.urls, URLS_SHOWN)}. A change there moves nothing.`;
    case 'own-remote':
      return `It fetches ${gap.url} from its own repository, so what that reads is not known.`;
    case 'bad-pattern':
      return `Argo CD cannot compile directory.${gap.field}, so it ${gap.field}s nothing.`;
    case 'unsure-pattern':
      return 'pathgate is not sure what Argo CD makes of directory.exclude, so the files that it excludes count too.';
    case 'invalid-yaml':
      return `${gap.path} is not valid YAML: ${gap.cause}.`;
    case 'read-failed':
      return `Reading ${clipped(gap.subject, NAME_SHOWN) || 'the root'} failed: ${gap.cause}`;
    case 'repository-unreadable':
      return `${gap.repository} could not be read at ${gap.ref}: ${gap.cause}`;
    case 'no-files': {
      const { repository, absence } = gap;
      const reason =
        absence.why === 'no-access'
          ? 'there is no checkout and no token'
          : `--repo is a checkout of ${absence.of.join(' and ')}`;
      return `The files of ${repository} were not checked: ${reason}.`;
    }
  }
}

function naming({ by, name }: Naming): string {
  return `${referrer(by)} names ${clipped(name, NAME_SHOWN)}`;
}

const SOURCE_PARTS = {
  'source-path': "The source's path",
  'source-options': 'The Application',
  overrides: 'Argo CD',
  'value-files': 'A Helm value file',
  import: 'An import',
};

export function referrer(by: Referrer): string {
  if (!('path' in by)) return SOURCE_PARTS[by.kind];
  return by.kind === 'path' ? by.path : `The ${by.kind} ${by.path || '/'}`;
}

function through(link: string | undefined): string {
  return link === undefined ? '' : ` through the symlink ${link}`;
}
