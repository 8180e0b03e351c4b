import { messageOf } from '../errors.js';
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
  // What could not be read.
  | { kind: 'invalid-yaml'; path: string; cause: string }
  | { kind: 'read-failed'; subject: string; cause: string; error: unknown }
  | { kind: 'repository-unreadable'; repository: string; ref: string; cause: string }
  | { kind: 'no-files'; repository: string; absence: Absence };

export function failedRead(subject: string, error: unknown): Gap {
  return { kind: 'read-failed', subject, cause: messageOf(error), error };
}
