import { z } from 'zod';
import { ANNOTATIONS } from '../argocd/annotations.js';
import { type Application, annotation, hasSourceList } from '../argocd/application.js';
import {
  type IgnoreRule,
  ignoresAllRevisions,
  type OwnerObject,
  policyOf,
  RULE_FIELDS,
  reachOf,
  systemRules,
} from '../argocd/ignore-rules.js';
import type { Problem } from '../problem.js';
import type { Mode } from '../settings.js';

// Edits in Git that an owner's ignore rule keeps from an Application. Argo CD calls both of them Synced meanwhile.

export const OWNER_HIDES_EDITS = 'owner-hides-edits';

export function asksForOwnedPin(app: Application, mode: Mode): boolean {
  return mode === 'pin' && annotation(app, ANNOTATIONS.ownerIgnoresPin)?.trim() === 'true';
}

/** What the Application's own rules do to those that it deploys, and what its owner's do to it. */
export function hiddenEdits(app: Application, mode: Mode, owner: OwnerObject | undefined): Problem[] {
  const asParent = app.spec.ignoreDifferences
    ? overreach({ kind: 'Application', name: app.metadata.name, object: app })
    : undefined;
  const asChild = owner && hiddenFrom(app, mode, owner);
  const problems = [asParent, asChild?.message === asParent?.message ? undefined : asChild];
  return problems.flatMap((problem) => (problem ? { code: OWNER_HIDES_EDITS, ...problem } : []));
}

type Hidden = Omit<Problem, 'code'>;

function overreach(parent: OwnerObject): Hidden | undefined {
  if (parent.kind !== 'Application' || !policyOf(parent).rules.some((rule) => ignoresAllRevisions(parent, rule)))
    return undefined;
  return {
    message: `the Application ${parent.name} ignores targetRevision in every Application that it deploys, so edits to that in Git do not arrive`,
    fix: `in spec.ignoreDifferences of ${parent.name}, remove that rule, or repeat it with the name of each pinned Application`,
  };
}

function hiddenFrom(app: Application, mode: Mode, owner: OwnerObject): Hidden | undefined {
  const { rules, updates } = policyOf(owner);
  const reaches = (rule: IgnoreRule): boolean => reachOf(owner, rule, app) === 'yes';
  const isOwn = rules.some(reaches);
  if (!updates || (!isOwn && !systemRules(owner).some(reaches))) return undefined;
  const who = `the ${owner.kind} ${owner.name}`;
  const where = isOwn
    ? `spec.${RULE_FIELDS[owner.kind]} of ${owner.name}`
    : 'resource.customizations.ignoreDifferences in argocd-cm';
  const asked = asksForOwnedPin(app, mode);
  const toSync = `use mode sync, which ends selfHeal, and remove the rule from ${where}`;

  if (hasSourceList(app)) {
    return {
      message: `${who} ignores a part of its list of sources, so edits to any of them in Git may not arrive`,
      fix: asked ? toSync : `remove the rule from ${where}`,
    };
  }
  if (!asked) {
    return {
      message: `${who} ignores its targetRevision although it asks for no pin, so an edit to that in Git does not arrive`,
      fix: `remove the rule from ${where}, or give it the name of a pinned Application; if another tool sets the revision, add ${ANNOTATIONS.waive}: ${OWNER_HIDES_EDITS}`,
    };
  }
  if (owner.kind === 'Application') return overreach(owner);
  if (computesRevision(owner)) {
    return {
      message: `${who} computes its targetRevision and then ignores it, so a new value from the generator does not arrive`,
      fix: toSync,
    };
  }
  const [wanted, tracked] = [templateRevision(owner), annotation(app, ANNOTATIONS.track)?.trim()];
  if (!tracked || tracked === wanted) return undefined;
  return {
    message: `${who} says ${wanted}, but the pin follows ${tracked}: an edit to its targetRevision does not arrive`,
    fix: `set ${ANNOTATIONS.track} on the Application to ${wanted}, or the template's targetRevision to ${tracked}`,
  };
}

const templated = z.object({
  template: z.object({ spec: z.object({ source: z.object({ targetRevision: z.string() }) }) }),
});
const applicationSet = z.object({
  spec: z.looseObject({ generators: z.unknown().optional(), templatePatch: z.string().optional() }),
});

function revisionIn(holder: unknown): string | undefined {
  return templated.safeParse(holder).data?.template.spec.source.targetRevision;
}

function templateRevision({ object }: OwnerObject): string {
  return revisionIn(applicationSet.safeParse(object).data?.spec) || 'HEAD';
}

/** A matrix or a merge holds generators, each of which may have a template of its own. */
const GENERATOR_DEPTH = 8;

/** Whether an ApplicationSet's `targetRevision` depends on its generators. */
export function computesRevision(owner: OwnerObject): boolean {
  const { generators, templatePatch } = applicationSet.safeParse(owner.object).data?.spec ?? {};
  const overrides = (value: unknown, depth: number): boolean =>
    typeof value === 'object' &&
    value !== null &&
    depth > 0 &&
    (Boolean(revisionIn(value)) || Object.values(value).some((inner) => overrides(inner, depth - 1)));
  return (
    templateRevision(owner).includes('{{') ||
    Boolean(templatePatch?.includes('targetRevision')) ||
    overrides(generators, GENERATOR_DEPTH)
  );
}
