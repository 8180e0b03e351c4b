// The public address in front of receive.

import { Validations } from 'aws-cdk-lib';
import { EndpointType, LambdaIntegration, RestApi } from 'aws-cdk-lib/aws-apigateway';
import { FunctionUrlAuthType, type IFunction } from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import { baseName } from '../common/names.js';
import type { Resolved } from './functions.js';

/** Far above what people push, and far below the quota that all of an account's APIs share. */
const THROTTLE = { throttlingRateLimit: 50, throttlingBurstLimit: 200 };

const SIGNED = "GitHub cannot sign in to AWS. receive checks each delivery's signature before it parses the body.";
const NO_LOGS =
  'API Gateway logs through one role for the whole account and region, which a stack must not replace. receive logs each delivery.';
const ACKNOWLEDGED = {
  APIG1: NO_LOGS,
  APIG6: NO_LOGS,
  APIG2: 'receive validates each request, and must see those that lack a signature in order to report them.',
  APIG3: 'The stage is throttled and takes only signed deliveries. A web ACL has a monthly price, and can be added.',
  APIG4: SIGNED,
  COG4: SIGNED,
};

/** A regional REST API, since some regions have neither HTTP APIs nor edge-optimised ones. */
function addRestApi(scope: Construct, installation: string, receive: IFunction): string {
  const api = new RestApi(scope, 'Api', {
    restApiName: baseName(installation),
    description: "Takes GitHub's deliveries for pathgate",
    endpointTypes: [EndpointType.REGIONAL],
    // Every body then arrives in base64, as the bytes that GitHub signed.
    binaryMediaTypes: ['*/*'],
    cloudWatchRole: false,
    deployOptions: { stageName: 'webhook', ...THROTTLE },
  });
  api.root.addMethod('POST', new LambdaIntegration(receive, { allowTestInvoke: false }));
  // An output that would repeat WebhookUrl.
  api.node.tryRemoveChild('Endpoint');
  for (const [rule, reason] of Object.entries(ACKNOWLEDGED)) {
    Validations.of(api).acknowledge({ id: `AwsSolutions-${rule}`, reason });
  }
  return api.url;
}

/** Returns the URL. It is open to anyone, since GitHub cannot sign in to AWS. */
export function exposeWebhook(scope: Construct, props: Resolved, receive: IFunction): string {
  return props.webhookEndpoint === 'api-gateway'
    ? addRestApi(scope, props.installation, receive)
    : receive.addFunctionUrl({ authType: FunctionUrlAuthType.NONE }).url;
}
