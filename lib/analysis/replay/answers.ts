// Saved answers of Argo CD's API, with which a replay keeps hand edits as a connected pathgate does.
import { z } from 'zod';
import type { ArgoApi } from '../../argocd/api.js';
import { type Application, appName } from '../../argocd/application.js';
import { UnavailableError } from '../../common/errors.js';
import { parseYaml } from '../../common/yaml.js';
import { FileError, fileName, readText } from '../files/text.js';

const CURE = 'Write it like events/answers.yaml.';

const resource = z.record(z.string(), z.unknown());
const text = z.string().default('');
const managed = z.strictObject({
  ...{ group: text, kind: z.string(), namespace: text, name: z.string() },
  ...{ live: resource.optional(), target: resource.optional() },
});
/** By `namespace/name`. A render's key is its revisions, joined by commas. */
const answersSchema = z.record(
  z.string(),
  z.strictObject({ manifests: z.record(z.string(), z.array(resource)), managedResources: z.array(managed) }),
);

export async function readAnswers(path: string): Promise<ArgoApi> {
  const file = fileName(path);
  const yaml = parseYaml(await readText(path));
  if ('reason' in yaml) throw new FileError(file, yaml.line, `this is not YAML: ${yaml.reason}.`);
  if (yaml.values.filter(Boolean).length !== 1)
    throw new FileError(file, undefined, `it must hold one document. ${CURE}`);
  const at = yaml.values.findIndex(Boolean);
  const { data: answers, error } = answersSchema.safeParse(yaml.values[at]);
  if (!answers) {
    const { path: field = [], message } = error.issues[0] ?? {};
    throw new FileError(
      file,
      yaml.lineOf(at, field),
      `${[field.join('.'), message].filter(Boolean).join(': ')}. ${CURE}`,
    );
  }

  const lacks = (app: Application, what: string): never => {
    throw new UnavailableError(`${file} lacks ${what} of ${appName(app)}`);
  };
  return {
    manifests: async (app, revisions) =>
      answers[appName(app)]?.manifests[revisions.join()] ?? lacks(app, `the manifests at ${revisions.join()}`),
    managedResources: async (app) => answers[appName(app)]?.managedResources ?? lacks(app, 'the resources'),
  };
}
