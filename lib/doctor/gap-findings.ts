import type { Gap } from '../core/inputs/gap.js';
import { gapText, referrer } from '../core/inputs/gap-text.js';
import { type Code, type Finding, finding } from './finding.js';

const COVER_THE_PLUGIN = 'Make sure that the paths cover every file that the plugin reads.';
const CHECK_ACCESS = 'Check the repository, the ref and your access, or give --repo.';

const ADVICE: Record<Gap['kind'], [code: Code, fix: string]> = {
  missing: ['input-missing', 'Correct the path, or add the file.'],
  submodule: [
    'inputs-unknown',
    'Nothing, unless files in the submodule refer to files outside it: then add those to the paths.',
  ],
  outside: ['input-outside-repository', 'Keep the file in the repository, and name it by a relative path.'],
  'symlink-loop': ['input-cycle', 'Point the symlink at a file.'],
  'wrong-kind': ['input-missing', 'Correct the path.'],
  'no-kustomization': ['input-missing', 'Add one, or correct the path that names the directory.'],
  'no-value-file': ['input-missing', 'Correct the pattern, or add a file.'],
  'unknown-ref': ['input-missing', 'Give the source that holds the file that ref.'],
  'include-loop': ['input-cycle', 'Remove one of the references.'],
  'chart-loop': ['input-cycle', 'Remove the symlink.'],
  plugin: ['inputs-unknown', COVER_THE_PLUGIN],
  'kustomize-plugin': ['inputs-unknown', COVER_THE_PLUGIN],
  'plugin-config': ['inputs-unknown', COVER_THE_PLUGIN],
  'linked-source': ['inputs-unknown', 'give the source a kustomize or helm section that is not empty.'],
  'renders-commit': ['inputs-unknown', 'Make sure that the paths cover all that is built from that commit.'],
  variable: ['inputs-unknown', 'Make sure that the paths cover every file that it can name.'],
  'foreign-value-file': ['input-left-out', 'Name that value file in the Application itself.'],
  'unresolved-import': [
    'inputs-unknown',
    'If the import is used, add the file, or add its library to directory.jsonnet.libs.',
  ],
  remote: [
    'remote-input',
    'Nothing, if each URL names a fixed version. Otherwise name one, so that an update is a commit here.',
  ],
  'own-remote': ['inputs-unknown', 'Name it by a relative path, or fix the URL at a commit.'],
  'invalid-yaml': ['input-unreadable', 'Repair the file.'],
  'read-failed': ['source-unreadable', CHECK_ACCESS],
  'repository-unreadable': ['source-unreadable', CHECK_ACCESS],
  'no-files': ['source-not-checked', 'Give --repo, or set GITHUB_TOKEN.'],
};

export function gapFinding(gap: Gap): Finding {
  const [code, fix] = ADVICE[gap.kind];
  const found = finding(code, gapText(gap), fix);
  if (gap.kind === 'kustomize-plugin') return { ...found, files: [referrer(gap.by)] };
  if (gap.kind === 'linked-source') return { ...found, fix: `Set the path to ${gap.dir || '.'}, or ${fix}` };
  if (gap.kind !== 'no-files' || gap.absence.why === 'no-access') return found;
  return { ...found, fix: 'Run doctor in that repository too, or without --repo and with GITHUB_TOKEN.' };
}

export function unreadableSource(message: string): Finding {
  return finding('source-unreadable', message, CHECK_ACCESS);
}
