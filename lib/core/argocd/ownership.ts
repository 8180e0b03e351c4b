import { z } from 'zod';
import type { Problem } from '../problem.js';
import { ANNOTATIONS } from './annotations.js';
import { type Application, annotation } from './application.js';

export interface Owner {
  kind: 'ApplicationSet' | 'Application';
  name: string;
}

// Argo CD's default tracking label before 3.0, and the one that its Helm chart sets.
const TRACKING_LABELS = ['argocd.argoproj.io/instance', 'app.kubernetes.io/instance'];

/** Who would put the Application's spec back if pathgate changed it. */
export function ownerOf(app: Application): Owner | undefined {
  const { ownerReferences, labels, name } = app.metadata;
  const generator = ownerReferences?.find((owner) => owner.kind === 'ApplicationSet');
  if (generator) return { kind: 'ApplicationSet', name: generator.name };

  // Argo CD disregards a tracking id that was copied from another object, and so do we.
  const [parent, kind, object] = annotation(app, ANNOTATIONS.trackingId)?.split(':') ?? [];
  if (parent && kind === 'argoproj.io/Application' && object?.endsWith(`/${name}`)) {
    return { kind: 'Application', name: parent };
  }
  const labelled = TRACKING_LABELS.map((label) => labels?.[label]).find(Boolean);
  return labelled ? { kind: 'Application', name: labelled } : undefined;
}

/** With the mark that Argo CD would put on it. */
export function asDeployedBy(parent: string, app: Application): Application {
  const { metadata } = app;
  const id = `${parent}:argoproj.io/Application:${metadata.namespace}/${metadata.name}`;
  return { ...app, metadata: { ...metadata, annotations: { ...metadata.annotations, [ANNOTATIONS.trackingId]: id } } };
}

const rollingSync = z.object({ spec: z.object({ strategy: z.object({ type: z.literal('RollingSync') }) }) });

/** RollingSync syncs whatever is OutOfSync, drift included, so it cannot share an Application with pathgate. */
export function rollingSyncProblem(applicationSet: unknown, name: string): Problem | undefined {
  if (!rollingSync.safeParse(applicationSet).success) return undefined;
  return {
    code: 'rolling-sync',
    message: `the ApplicationSet ${name} drives this Application with RollingSync, which reverts drift`,
    fix: `remove spec.strategy from the ApplicationSet ${name}; a pathgate rollout can give the same stages`,
  };
}
