import { Type } from 'js-yaml';
import { KUBERNETES_SCHEMA } from '../../core/util/yaml.js';

// kubectl and Argo CD read YAML 1.1, with Go's numbers. A rollout's own text is not theirs to read, and stays YAML 1.2.

const TRUE = /^(?:[yY]|yes|Yes|YES|on|On|ON|true|True|TRUE)$/;
const FALSE = /^(?:[nN]|no|No|NO|off|Off|OFF|false|False|FALSE)$/;
const PREFIXED = /^[-+]?0(?:x[\da-f]{1,16}|o?[0-7]{1,21}|b[01]{1,64})$/i;
const DECIMAL = /^[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:e[-+]?\d+)?$/i;

/** Not finite for what stays text, such as `1.2.3`, or the short SHA `1234e567`, which is too large. */
function numberOf(text: string): number {
  if (!/^(?:[-+\d]|\.\d)/.test(text)) return Number.NaN;
  const plain = text.replaceAll('_', '');
  if (!PREFIXED.test(plain)) return DECIMAL.test(plain) ? Number(plain) : Number.NaN;
  const size = Number(plain.replace(/^[-+]/, '').replace(/^0(?=\d)/, '0o'));
  return plain.startsWith('-') ? -size : size;
}

function scalar(name: string, resolve: (text: string) => boolean, construct: (text: string) => unknown): Type {
  return new Type(`tag:yaml.org,2002:${name}`, {
    kind: 'scalar',
    resolve: (text: string | null) => text !== null && resolve(text),
    construct,
  });
}

export const KUBECTL_SCHEMA = KUBERNETES_SCHEMA.extend({
  implicit: [
    scalar(
      'bool',
      (text) => TRUE.test(text) || FALSE.test(text),
      (text) => TRUE.test(text),
    ),
    ...['int', 'float'].map((name) => scalar(name, (text) => Number.isFinite(numberOf(text)), numberOf)),
  ],
});
