// What to do when the cluster cannot be reached, does not know an installation, or refuses it a right.

import { type InstallScope, installCommand } from '../../common/install-command.js';
import { baseName, previewName } from '../../common/names.js';
import { firstFew } from '../../common/text.js';
import { type EksCluster, hasAccessEntries, isOpenToLambda } from '../aws/eks-cluster.js';

/** As the API server sees the caller. */
export interface Identity {
  username: string;
  groups: string[];
}

/** Each is one or more sentences. */
export interface Cures {
  unreachable: string;
  unauthorized: string;
  /** `who` is absent if the API server does not say. */
  forbidden(who: Identity | undefined): string;
}

export interface Caller {
  settings: InstallScope;
  /** The preview function, which has a group and a ServiceAccount of its own. */
  isPreview?: boolean;
}

const CIDRS_SHOWN = 5;

function subjectOf({ settings, isPreview }: Caller): string {
  return (isPreview ? previewName : baseName)(settings.installation);
}

function runInstall({ settings }: Caller, ...subject: string[]): string {
  return `Run "${installCommand(settings, subject)}" as a cluster administrator.`;
}

/** `kubeconfig` says where that is kept. */
export function kubeconfigCures(caller: Caller, kubeconfig: string): Cures {
  const subject = subjectOf(caller);
  const account = `system:serviceaccount:${caller.settings.argocdNamespace}:${subject}`;
  return {
    unreachable: `Check the server's address and certificate in ${kubeconfig}, and the route and the firewall to it.`,
    unauthorized: `Renew the credentials in ${kubeconfig}.`,
    forbidden(who) {
      if (who?.groups.includes(subject)) return runInstall(caller);
      if (!who || who.username === account) return runInstall(caller, '--service-account');
      // `--user` would let previews write.
      if (!caller.isPreview) return runInstall(caller, '--user', who.username);
      return `${runInstall(caller, '--service-account')} Then put the token of the ServiceAccount ${subject} in ${kubeconfig}.`;
    },
  };
}

export function eksCures(caller: Caller, roleArn: string, name: string, cluster: EksCluster): Cures {
  const group = subjectOf(caller);
  const entry = (verb: string): string =>
    `"aws eks ${verb}-access-entry --cluster-name ${name} --principal-arn ${roleArn} --kubernetes-groups ${group}"`;
  const mapRole = `mapRoles in the ConfigMap kube-system/aws-auth needs the entry ${JSON.stringify({ rolearn: roleArn, username: group, groups: [group] })}`;
  const byConfigMap = `The cluster's authentication mode is CONFIG_MAP, so ${mapRole}.`;
  return {
    unreachable: routeCure(cluster),
    unauthorized: hasAccessEntries(cluster)
      ? `The role has no access entry. Run ${entry('create')}. If there is one, it is from an earlier role of that name: delete it first.`
      : `The role is not mapped. ${byConfigMap}`,
    forbidden(who) {
      if (!who || who.groups.includes(group)) return runInstall(caller);
      const lead = `The role is mapped, but not to the group ${group}.`;
      if (!hasAccessEntries(cluster)) return `${lead} ${byConfigMap}`;
      const readsConfigMap = cluster.accessConfig?.authenticationMode !== 'API';
      return `${lead} Run ${entry('update')}${readsConfigMap ? `. If it has no access entry, ${mapRole}` : ''}.`;
    },
  };
}

function routeCure(cluster: EksCluster): string {
  const {
    endpointPublicAccess,
    endpointPrivateAccess,
    publicAccessCidrs = [],
    vpcId,
    clusterSecurityGroupId,
  } = cluster.resourcesVpcConfig ?? {};
  const joinVpc = `set vpcId to ${vpcId}, subnetIds to private subnets of it, and clusterSecurityGroupId to ${clusterSecurityGroupId}, and deploy`;
  if (endpointPublicAccess === false) return `EKS says that its endpoint is private: ${joinVpc}.`;
  if (publicAccessCidrs[0] && !isOpenToLambda(cluster)) {
    const lead = `EKS says that its public endpoint admits only ${firstFew(publicAccessCidrs, CIDRS_SHOWN)}, and a function outside a VPC has no fixed address`;
    return endpointPrivateAccess
      ? `${lead}: ${joinVpc}.`
      : `${lead}: set vpcId and subnetIds to subnets behind a NAT gateway, deploy, and add the gateway's address to that list.`;
  }
  const inside = endpointPrivateAccess
    ? ` Inside ${vpcId} they get the private endpoint, so set clusterSecurityGroupId to ${clusterSecurityGroupId}.`
    : '';
  return `EKS says that its endpoint is open to all. Functions in a VPC need a NAT gateway, and a security group that lets them out on port 443.${inside}`;
}
