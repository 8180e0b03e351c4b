// The stack's outputs, for people and for the commands.

import { CfnOutput, Stack } from 'aws-cdk-lib';
import type { ISecurityGroup } from 'aws-cdk-lib/aws-ec2';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import type { Construct } from 'constructs';
import { checkCommand, installCommand } from '../common/install-command.js';
import { baseName, OUTPUTS, previewName } from '../common/names.js';
import { DEFAULT_SETTINGS } from '../common/settings.js';
import type { Functions, Resolved } from './functions.js';

interface Made {
  functions: Functions;
  securityGroups: ISecurityGroup[];
  alarmTopic: ITopic;
  webhook?: { url: string; secretId: string };
  /** The ids of the secrets whose values the user supplies. */
  secrets: string[];
}

function ownInstallCommand(props: Resolved): string {
  const { installation, argocdNamespace = DEFAULT_SETTINGS.argocdNamespace, applicationSets = false } = props;
  const scope = { installation, argocdNamespace, namespaces: props.namespaces ?? [argocdNamespace], applicationSets };
  return installCommand(scope, props.cluster?.kind === 'eks' ? [] : ['--service-account']);
}

function nextSteps({ installation }: Resolved, { secrets, webhook }: Made): string {
  return [
    `"pathgate setup" does these steps for you. Without it, run ${OUTPUTS.installCommand}.`,
    `Store the credentials in ${secrets.join(', ')}.`,
    ...(webhook ? [`Give GitHub's webhook ${OUTPUTS.webhookUrl} and the value of ${webhook.secretId}.`] : []),
    `Then run: ${checkCommand(installation)}`,
  ].join(' ');
}

/** As entries of `mapRoles` in the ConfigMap aws-auth. */
function clusterRoles({ installation }: Resolved, { sweep, apply, preview }: Functions): object[] {
  return Object.entries({ sweep, apply, ...(preview && { preview }) }).map(([name, { role }]) => ({
    rolearn: role.roleArn,
    username: `${baseName(installation)}-${name}`,
    groups: [name === 'preview' ? previewName(installation) : baseName(installation)],
  }));
}

export function addOutputs(scope: Construct, props: Resolved, made: Made): void {
  const isEks = props.cluster?.kind === 'eks';
  const values = {
    [OUTPUTS.webhookUrl]: made.webhook?.url,
    [OUTPUTS.installCommand]: ownInstallCommand(props),
    [OUTPUTS.nextSteps]: nextSteps(props, made),
    [OUTPUTS.alarmTopicArn]: made.alarmTopic.topicArn,
    [OUTPUTS.securityGroupIds]: made.securityGroups.map(({ securityGroupId }) => securityGroupId).join(','),
    [OUTPUTS.clusterRoles]: isEks && Stack.of(scope).toJsonString(clusterRoles(props, made.functions)),
  };
  for (const [name, value] of Object.entries(values)) if (value) new CfnOutput(scope, name, { value });
}
