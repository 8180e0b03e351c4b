import type { Gap, Naming, Referrer } from '../core/inputs/gap.js';
import type { Absence } from '../core/inputs/snapshot.js';
import { type Finding, finding, someOf } from './finding.js';

const COVER_THE_PLUGIN = 'Make sure that the paths cover every file that the plugin reads.';

export function gapFinding(gap: Gap): Finding {
  switch (gap.kind) {
    case 'missing':
      return finding(
        'input-missing',
        `${naming(gap)}, but there is no ${gap.path} in Git.`,
        'Correct the path, or add the file.',
      );
    case 'submodule':
      return finding(
        'inputs-unknown',
        `${naming(gap)}, in the submodule ${gap.path}. Its files were not read.`,
        'Nothing, unless files in the submodule refer to files outside it: then add those to the paths.',
      );
    case 'outside':
      return finding(
        'input-outside-repository',
        `${naming(gap)}, which leaves the repository${through(gap.link)}.`,
        'Keep the file in the repository, and name it by a relative path.',
      );
    case 'symlink-loop':
      return finding(
        'input-cycle',
        `${naming(gap)}, which goes round in a loop${through(gap.link)}.`,
        'Point the symlink at a file.',
      );
    case 'wrong-kind':
      return finding('input-missing', `${naming(gap)}, which is not a ${gap.wanted}.`, 'Correct the path.');
    case 'no-kustomization':
      return finding(
        'input-missing',
        `${gap.dir || 'The root'} is used as a kustomization, but has no kustomization.yaml.`,
        'Add one, or correct the path that names the directory.',
      );
    case 'no-value-file':
      return finding('input-missing', `No value file matches ${gap.pattern}.`, 'Correct the pattern, or add a file.');
    case 'unknown-ref':
      return finding(
        'input-missing',
        `The value file ${gap.valueFile} names a ref that no source has.`,
        'Give the source that holds the file that ref.',
      );
    case 'include-loop':
      return finding(
        'input-cycle',
        `These include each other, so nothing can be rendered: ${gap.ring.join(' -> ')}.`,
        'Remove one of the references.',
      );
    case 'chart-loop':
      return finding(
        'input-cycle',
        `${gap.link} leads back to ${gap.dir || 'the root'}, so Helm would never finish.`,
        'Remove the symlink.',
      );
    case 'plugin': {
      const message = `A config management plugin renders ${gap.dir || 'the root'}, so what it reads cannot be known.`;
      return finding('inputs-unknown', message, COVER_THE_PLUGIN);
    }
    case 'kustomize-plugin': {
      const message = `It runs the kustomize plugin ${gap.plugin ?? '(no kind)'}, so what it reads cannot be known.`;
      return { ...finding('inputs-unknown', message, COVER_THE_PLUGIN), files: [referrer(gap.by)] };
    }
    case 'plugin-config':
      return finding(
        'inputs-unknown',
        `${referrer(gap.by)} makes a kustomize plugin's configuration with ${gap.cause}, so what the plugin reads cannot be known.`,
        COVER_THE_PLUGIN,
      );
    case 'linked-source':
      return finding(
        'inputs-unknown',
        `The source's path ${gap.link} is a symlink. Argo CD finds no manifests through it, and detects neither kustomize nor Helm.`,
        `Set the path to ${gap.dir || '.'}, or give the source a kustomize or helm section that is not empty.`,
      );
    case 'variable':
      return finding(
        'inputs-unknown',
        `The value file ${gap.valueFile} holds the revision that is rendered, so its name is not known.`,
        'Make sure that the paths cover every file that it can name.',
      );
    case 'unresolved-import':
      return finding(
        'inputs-unknown',
        `${gap.path} imports ${gap.name}, which is not in Git.`,
        'If the import is used, add the file, or add its library to directory.jsonnet.libs.',
      );
    case 'remote':
      return finding(
        'remote-input',
        `It fetches ${someOf(gap.urls)}. A change there moves nothing.`,
        'Nothing, if each URL names a fixed version. Otherwise name one, so that an update is a commit here.',
      );
    case 'invalid-yaml':
      return finding('input-unreadable', `${gap.path} is not valid YAML: ${gap.cause}.`, 'Repair the file.');
    case 'read-failed':
      return unreadableSource(`Reading ${gap.subject || 'the root'} failed: ${gap.cause}`);
    case 'repository-unreadable':
      return unreadableSource(`${gap.repository} could not be read at ${gap.ref}: ${gap.cause}`);
    case 'no-files':
      return notChecked(gap.repository, gap.absence);
  }
}

export function unreadableSource(message: string): Finding {
  return finding('source-unreadable', message, 'Check the repository, the ref and your access, or give --repo.');
}

function notChecked(repository: string, absence: Absence): Finding {
  const [reason, fix] =
    absence.why === 'no-access'
      ? ['there is no checkout and no token', 'Give --repo, or set GITHUB_TOKEN.']
      : [
          `--repo is a checkout of ${absence.of.join(' and ')}`,
          'Run doctor in that repository too, or without --repo and with GITHUB_TOKEN.',
        ];
  return finding('source-not-checked', `The files of ${repository} were not checked: ${reason}.`, fix);
}

function naming({ by, name }: Naming): string {
  return `${referrer(by)} names ${name}`;
}

const SOURCE_PARTS = {
  'source-path': "The source's path",
  'source-options': 'The Application',
  overrides: 'Argo CD',
  'value-files': 'A Helm value file',
  import: 'An import',
};

function referrer(by: Referrer): string {
  if (!('path' in by)) return SOURCE_PARTS[by.kind];
  return by.kind === 'path' ? by.path : `The ${by.kind} ${by.path || '/'}`;
}

function through(link: string | undefined): string {
  return link === undefined ? '' : ` through the symlink ${link}`;
}
