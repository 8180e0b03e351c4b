import { mergePatch } from '../../../../lib/common/merge-patch.js';

/** Stands for the test repository's URL. */
export const REPO = 'https://repository.invalid/fleet.git';
const DESTINATION = { server: 'https://kubernetes.default.svc' };

export interface Case {
  title: string;
  /** How many Applications the controller creates, so that agreeing on nothing proves nothing. */
  gives: number;
  /** If the controller reports a fault: a part of its message. */
  fault?: string;
  /** `$set` in it stands for the set's name. */
  spec: object;
}

interface Parts {
  /** Follows the set's name in an Application's. */
  name?: string;
  /** Templates, each of which becomes an annotation. */
  shows?: string[];
  /** A merge patch to the template's spec. */
  app?: object;
  metadata?: object;
  [field: string]: unknown;
}

export function plain(generators: object[], { name = 'app', shows = [], app = {}, metadata, ...rest }: Parts = {}) {
  const base = { project: 'default', source: { repoURL: REPO, path: 'apps' }, destination: DESTINATION };
  const annotations = Object.fromEntries(shows.map((text, at) => [`t${at}`, text]));
  const template = { metadata: { name: `$set-${name}`, annotations, ...metadata }, spec: mergePatch(base, app) };
  return { generators, template, ...rest };
}

export const go = (generators: object[], parts: Parts = {}) => plain(generators, { goTemplate: true, ...parts });
export const list = (...elements: unknown[]) => ({ list: { elements } });
export const matrix = (...generators: object[]) => ({ matrix: { generators } });
export const merge = (mergeKeys: string[], ...generators: object[]) => ({ merge: { mergeKeys, generators } });

/** A path that starts with `!` is excluded. */
function git(kind: string, paths: string[], rest: object) {
  const items = paths.map((path) => (path.startsWith('!') ? { path: path.slice(1), exclude: true } : { path }));
  return { git: { repoURL: REPO, revision: 'HEAD', [kind]: items, ...rest } };
}

export const directories = (paths: string[], rest = {}) => git('directories', paths, rest);
export const files = (paths: string[], rest = {}) => git('files', paths, rest);

export const gives = (count: number, title: string, spec: object): Case => ({ title, gives: count, spec });
export const fails = (fault: string, title: string, spec: object, gives = 0): Case => ({ title, gives, fault, spec });

export const ALL = ['{{ toJson . }}'];
export const tags = (...names: string[]) => names.map((name) => `{{${name}}}`);
/** Shows all the parameters, and names each Application after them. */
export const byHash = { name: '{{ toJson . | sha1sum }}', shows: ALL };
export const named = (...names: string[]) => list(...names.map((name) => ({ name })));
