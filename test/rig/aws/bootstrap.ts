// What `cdk bootstrap` leaves in an account: a bucket, a parameter with its version, and roles to assume.

import { ACCOUNT, REGION } from '../lambda-template.js';
import { Fault, JSON_RPC, QUERY } from './protocol.js';
import { s3Service } from './s3.js';

/** The access key of the CDK's roles. */
export const CDK_CALLER = 'cdk';

export function createBootstrap() {
  const s3 = s3Service();
  const parameters = new Map<string, string>();

  const ssm = {
    protocol: JSON_RPC,
    operations: {
      GetParameter({ Name }) {
        if (!parameters.has(Name)) throw new Fault('ParameterNotFound', `Parameter ${Name} not found.`);
        return { Parameter: { Name, Type: 'String', Value: parameters.get(Name) } };
      },
    },
  };

  const sts = {
    protocol: QUERY,
    operations: {
      GetCallerIdentity: (_, { caller }) => ({
        Account: ACCOUNT,
        UserId: caller,
        Arn: `arn:aws:iam::${ACCOUNT}:user/${caller}`,
      }),
      AssumeRole({ RoleArn }) {
        const qualifier = /:role\/cdk-(\w+)-/.exec(RoleArn)?.[1];
        if (!parameters.has(`/cdk-bootstrap/${qualifier}/version`))
          throw new Fault('AccessDenied', `Not authorized to perform: sts:AssumeRole on resource: ${RoleArn}`, 403);
        const Expiration = new Date(Date.now() + 3_600_000);
        return { Credentials: { AccessKeyId: CDK_CALLER, SecretAccessKey: 'test', SessionToken: 'test', Expiration } };
      },
    },
  };

  return {
    services: { s3, ssm, sts },
    /** Gives the outputs of the CDK's own template. */
    apply(template, { Qualifier }) {
      const BucketName = `cdk-${Qualifier}-assets-${ACCOUNT}-${REGION}`;
      if (!s3.buckets.has(BucketName)) s3.buckets.set(BucketName, new Map());
      const BootstrapVersion = template.Outputs.BootstrapVersion.Value;
      parameters.set(`/cdk-bootstrap/${Qualifier}/version`, BootstrapVersion);
      return { BucketName, BucketDomainName: `${BucketName}.s3.${REGION}.amazonaws.com`, BootstrapVersion };
    },
  };
}
