import { ANNOTATIONS } from '../argocd/annotations.js';

/** The codes that a person has accepted for one Application. People separate them in every way. */
export function waivedCodes(annotations: Record<string, unknown> | undefined): string[] {
  const text = annotations?.[ANNOTATIONS.waive];
  return typeof text === 'string' ? (text.toLowerCase().match(/[^\s,;[\]"']+/g) ?? []) : [];
}
