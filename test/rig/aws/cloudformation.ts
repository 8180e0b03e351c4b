// CloudFormation, as the CDK's command uses it. A change set has run to its end when ExecuteChangeSet answers.

import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { load } from 'js-yaml';
import { arn, Fault, QUERY } from './protocol.js';

const NO_CHANGES =
  "The submitted information didn't contain changes. Submit different information to create a change set.";
const UNDEPLOYED = ['REVIEW_IN_PROGRESS', 'ROLLBACK_COMPLETE'];

const invalid = (message: string) => new Fault('ValidationError', message);
const pairs = (values: object, kind: string) =>
  Object.entries(values).map(([key, value]) => ({ [`${kind}Key`]: key, [`${kind}Value`]: value }));

function parametersOf(template, input, previous) {
  const values = Object.fromEntries(
    Object.entries(template.Parameters ?? {}).map(([key, { Default }]) => [key, Default]),
  );
  for (let at = 1; `Parameters.member.${at}.ParameterKey` in input; at++) {
    const key = input[`Parameters.member.${at}.ParameterKey`];
    values[key] = input[`Parameters.member.${at}.ParameterValue`] ?? previous[key];
  }
  return values;
}

function changesBetween({ Resources: before = {} }, { Resources: after }) {
  return Object.entries({ ...before, ...after })
    .filter(([id]) => !isDeepStrictEqual(before[id], after[id]))
    .map(([id, { Type }]) => {
      const Action = before[id] ? (after[id] ? 'Modify' : 'Remove') : 'Add';
      return { Type: 'Resource', ResourceChange: { Action, LogicalResourceId: id, ResourceType: Type } };
    });
}

export function cloudFormation(provisioner, limits) {
  const stacks = [];
  let nextFailure: string | undefined;

  /** A deleted stack is found by its id alone. */
  const lookUp = (key: string) =>
    stacks.find(({ name, id, status }) => id === key || (name === key && status !== 'DELETE_COMPLETE'));

  function find(key: string) {
    const stack = lookUp(key);
    if (!stack) throw invalid(`Stack with id ${key} does not exist`);
    return stack;
  }

  function open(name: string) {
    const id = arn('cloudformation', `stack/${name}/${randomUUID()}`);
    const empty = { template: {}, parameters: {}, outputs: {}, events: [], changeSets: [] };
    stacks.push({ name, id, status: 'REVIEW_IN_PROGRESS', createdAt: new Date(), ...empty });
    return stacks.at(-1);
  }

  function report(stack, status: string, reason?: string, resource?: { id: string; type: string }): void {
    if (!resource) stack.status = status;
    stack.events.unshift({
      EventId: randomUUID(),
      StackId: stack.id,
      StackName: stack.name,
      LogicalResourceId: resource?.id ?? stack.name,
      PhysicalResourceId: resource?.id ?? stack.id,
      ResourceType: resource?.type ?? 'AWS::CloudFormation::Stack',
      // The CDK sorts events by their time.
      Timestamp: new Date(Math.max(Date.now(), Number(stack.events[0]?.Timestamp ?? 0) + 1)),
      ResourceStatus: status,
      ResourceStatusReason: reason,
    });
  }

  function failureOf(stack, template) {
    if (stack.name === 'CDKToolkit') return undefined;
    const reason = nextFailure;
    nextFailure = undefined;
    return reason ? { id: Object.keys(template.Resources)[0], reason } : provisioner.refusalOf(template);
  }

  /** A deployment that fails has changed nothing, so there is nothing to undo. */
  async function execute(stack, { template, parameters, failure, folderOf }): Promise<void> {
    const verb = UNDEPLOYED.includes(stack.status) ? 'CREATE' : 'UPDATE';
    report(stack, `${verb}_IN_PROGRESS`, 'User Initiated');
    if (failure) {
      const rollback = verb === 'CREATE' ? 'ROLLBACK' : 'UPDATE_ROLLBACK';
      report(stack, `${verb}_FAILED`, failure.reason, { id: failure.id, type: template.Resources[failure.id].Type });
      report(
        stack,
        `${rollback}_IN_PROGRESS`,
        `The following resource(s) failed to ${verb.toLowerCase()}: [${failure.id}].`,
      );
      return report(stack, `${rollback}_COMPLETE`);
    }
    const outputs = await provisioner.apply(stack.name, template, parameters, folderOf);
    Object.assign(stack, { template, parameters, outputs });
    report(stack, `${verb}_COMPLETE`);
  }

  const isNamed = (key: string) => (set) => set.ChangeSetId === key || set.ChangeSetName === key;

  function findChangeSet({ StackName, ChangeSetName }) {
    const changeSet = find(StackName).changeSets.find(isNamed(ChangeSetName));
    if (!changeSet) throw new Fault('ChangeSetNotFound', `ChangeSet [${ChangeSetName}] does not exist`, 404);
    return changeSet;
  }

  function templateOf({ TemplateBody, TemplateURL }) {
    const [, bucket, key] = /^\w+:\/\/[^/]+\/([^/]+)\/(.+)$/.exec(TemplateURL) ?? [];
    const template = load(TemplateBody ?? String(provisioner.services.s3.read(bucket, key)));
    const lacking = Object.values(template.Resources).find(({ Type }) => limits.missingTypes.has(Type));
    if (lacking) throw invalid(`Template format error: Unrecognized resource types: [${lacking.Type}]`);
    return template;
  }

  return {
    protocol: QUERY,
    /** Deploys with no change set and no refusal. `folderOf` stands in for the upload of the code. */
    deploy: (name: string, template, folderOf) =>
      execute(lookUp(name) ?? open(name), { template, parameters: parametersOf(template, {}, {}), folderOf }),
    /** The next change set for pathgate's stack fails for this reason, and rolls back. */
    failNext(reason: string) {
      nextFailure = reason;
    },
    operations: {
      DescribeStacks({ StackName }) {
        const found = StackName ? [find(StackName)] : stacks.filter(({ status }) => status !== 'DELETE_COMPLETE');
        return {
          Stacks: found.map(({ name, id, status, createdAt, parameters, outputs }) => ({
            StackName: name,
            StackId: id,
            StackStatus: status,
            CreationTime: createdAt,
            Parameters: pairs(parameters, 'Parameter'),
            Outputs: pairs(outputs, 'Output'),
          })),
        };
      },
      DescribeStackEvents: ({ StackName }) => ({ StackEvents: find(StackName).events }),
      ListStackResources: ({ StackName }) => ({
        StackResourceSummaries: Object.entries(find(StackName).template.Resources ?? {}).map(([id, { Type }]) => ({
          LogicalResourceId: id,
          ResourceType: Type,
          ResourceStatus: 'CREATE_COMPLETE',
        })),
      }),
      GetTemplate: ({ StackName }) => ({ TemplateBody: JSON.stringify(find(StackName).template) }),
      DescribeType({ TypeName }) {
        if (limits.missingTypes.has(TypeName))
          throw new Fault('TypeNotFoundException', `The type '${TypeName}' cannot be found.`, 404);
        return { Type: 'RESOURCE', TypeName, DeprecatedStatus: 'LIVE' };
      },
      CreateChangeSet(input) {
        const { StackName, ChangeSetName, ChangeSetType } = input;
        const template = templateOf(input);
        const stack = ChangeSetType === 'CREATE' ? (lookUp(StackName) ?? open(StackName)) : find(StackName);
        if (stack.status === 'ROLLBACK_COMPLETE')
          throw invalid(`Stack:${stack.id} is in ROLLBACK_COMPLETE state and can not be updated.`);
        const parameters = parametersOf(template, input, stack.parameters);
        const isSame = isDeepStrictEqual([template, parameters], [stack.template, stack.parameters]);
        const ChangeSetId = arn('cloudformation', `changeSet/${ChangeSetName}/${randomUUID()}`);
        stack.changeSets.push({
          ChangeSetId,
          ChangeSetName,
          StackId: stack.id,
          StackName: stack.name,
          CreationTime: new Date(),
          Changes: changesBetween(stack.template, template),
          ...(isSame
            ? { Status: 'FAILED', StatusReason: NO_CHANGES, ExecutionStatus: 'UNAVAILABLE' }
            : { Status: 'CREATE_COMPLETE', ExecutionStatus: 'AVAILABLE' }),
          content: { template, parameters },
        });
        return { Id: ChangeSetId, StackId: stack.id };
      },
      DescribeChangeSet: (input) => ({ ...findChangeSet(input), content: undefined }),
      DeleteChangeSet({ StackName, ChangeSetName }) {
        const stack = find(StackName);
        stack.changeSets = stack.changeSets.filter((set) => !isNamed(ChangeSetName)(set));
        return {};
      },
      async ExecuteChangeSet(input) {
        const [stack, { content }] = [find(input.StackName), findChangeSet(input)];
        stack.changeSets = [];
        await execute(stack, { ...content, failure: failureOf(stack, content.template) });
        return {};
      },
      DeleteStack({ StackName }) {
        const stack = find(StackName);
        if (!UNDEPLOYED.includes(stack.status))
          throw invalid('The stand-in for AWS deletes only a stack with no resources.');
        report(stack, 'DELETE_COMPLETE');
        return {};
      },
    },
  };
}
