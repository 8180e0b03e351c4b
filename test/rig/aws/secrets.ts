// Secrets Manager, for secrets that are text.

import { arn, Fault, JSON_RPC } from './protocol.js';

const nameOf = (id: string) => id.replace(/^arn:.*:secret:(.+)-\w{6}$/, '$1');
export const secretArn = (id: string) => arn('secretsmanager', `secret:${nameOf(id)}-a1B2c3`);
const identity = (id: string) => ({ Name: nameOf(id), ARN: secretArn(id) });
const notFound = (what: string) =>
  new Fault('ResourceNotFoundException', `Secrets Manager can't find the specified ${what}.`);

export function secretsManager() {
  const secrets = new Map<string, { AWSCURRENT?: string; AWSPREVIOUS?: string }>();

  function find(id: string) {
    const stages = secrets.get(nameOf(id));
    if (!stages) throw notFound('secret');
    return stages;
  }

  /** The present value becomes the previous one. */
  function put(name: string, value?: string): void {
    secrets.set(name, { AWSCURRENT: value, AWSPREVIOUS: secrets.get(name)?.AWSCURRENT });
  }

  return {
    protocol: JSON_RPC,
    resourceOf: ({ SecretId, Name }) => secretArn(SecretId ?? Name),
    secrets,
    put,
    operations: {
      GetSecretValue({ SecretId, VersionStage = 'AWSCURRENT' }) {
        const SecretString = find(SecretId)[VersionStage];
        if (SecretString === undefined) throw notFound(`secret value for staging label: ${VersionStage}`);
        return { ...identity(SecretId), SecretString, VersionStages: [VersionStage] };
      },
      DescribeSecret({ SecretId }) {
        const stages = Object.entries(find(SecretId)).filter(([, value]) => value !== undefined);
        const versions = stages.map(([stage]) => [`version-${stage}`, [stage]]);
        return { ...identity(SecretId), VersionIdsToStages: Object.fromEntries(versions) };
      },
      CreateSecret({ Name, SecretString }) {
        if (secrets.has(Name)) throw new Fault('ResourceExistsException', `The secret ${Name} already exists.`);
        put(Name, SecretString);
        return identity(Name);
      },
      PutSecretValue({ SecretId, SecretString }) {
        find(SecretId);
        put(nameOf(SecretId), SecretString);
        return identity(SecretId);
      },
    },
  };
}
