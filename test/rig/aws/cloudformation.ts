// CloudFormation.

import { arn, Fault, QUERY } from './protocol.js';

export function cloudFormation(stack) {
  return {
    protocol: QUERY,
    operations: {
      DescribeStacks({ StackName }) {
        if (StackName !== stack.name) throw new Fault('ValidationError', `Stack with id ${StackName} does not exist`);
        const Outputs = Object.entries(stack.outputs).map(([OutputKey, OutputValue]) => ({ OutputKey, OutputValue }));
        const StackId = arn('cloudformation', `stack/${StackName}/1`);
        return { Stacks: [{ StackName, StackId, StackStatus: 'CREATE_COMPLETE', CreationTime: new Date(), Outputs }] };
      },
    },
  };
}
