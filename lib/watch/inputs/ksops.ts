import { type Fields, fieldsOf, textOf, textsOf } from '../../common/values.js';
import { parseDocuments } from './file-tree.js';
import { listOf, struct } from './go-struct.js';
import { generatorFiles } from './kustomization.js';

// ksops is the one kustomize plugin whose inputs are known: it decrypts the files that its configuration lists.

const ksopsOf = struct({
  files: textsOf,
  secretFrom: listOf(struct({ files: textsOf, binaryFiles: textsOf, envs: textsOf })),
});

/** A script or a container under its name may do anything. */
export function isKsops({ apiVersion, kind, metadata }: Fields): boolean {
  const annotations = Object.entries(fieldsOf(fieldsOf(metadata).annotations));
  const programs = annotations.filter(([key]) => /^config\.(kubernetes|k8s)\.io\/(function|container)$/.test(key));
  const isInstalled = ([, program]: [string, unknown]): boolean =>
    /^\[\{"exec":\{"path":"(\/[^"]*\/)?ksops"\}\}\]$/.test(JSON.stringify(parseDocuments(textOf(program) ?? '')));
  return apiVersion === 'viaduct.ai/v1' && kind === 'ksops' && programs.every(isInstalled);
}

export function ksopsFiles(config: Fields): string[] {
  const { files = [], secretFrom = [] } = ksopsOf(config);
  return [
    ...files,
    ...secretFrom.flatMap((one) => [...generatorFiles(one), ...generatorFiles({ files: one.binaryFiles })]),
  ];
}
