import { Type } from 'js-yaml';
import { KUBERNETES_SCHEMA, plainScalar } from '../../common/yaml.js';

// For what kubectl and Argo CD read. A rollout's own text is not theirs to read, and stays YAML 1.2.

function scalar(name: string, isOfType: (value: unknown) => boolean): Type {
  return new Type(`tag:yaml.org,2002:${name}`, {
    kind: 'scalar',
    resolve: (text: string | null) => text !== null && isOfType(plainScalar(text)),
    construct: plainScalar,
  });
}

export const KUBECTL_SCHEMA = KUBERNETES_SCHEMA.extend({
  implicit: [
    scalar('bool', (value) => typeof value === 'boolean'),
    ...['int', 'float'].map((name) => scalar(name, Number.isFinite)),
  ],
});
