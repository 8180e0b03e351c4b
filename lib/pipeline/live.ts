import { type Application, parseApplication } from '../core/argocd/application.js';
import { type AppConfig, configKey, configOf } from '../core/config/config.js';
import { labelsOf, metadataOf } from '../core/inputs/fields.js';
import { parseSelector, selects } from '../core/kubernetes/selector.js';
import type { AppRecord } from '../core/record/schema.js';
import type { Settings } from '../core/settings.js';
import type { SweepContext } from './context.js';

// Reading one Application from the cluster.

/** What became of the Application that a record describes. For all but `current`, the next sweep revises the record. */
export type Live =
  { is: 'current' | 'edited'; app: Application; config: AppConfig } | { is: 'gone' | 'malformed' | 'deselected' };

export function splitName(app: string): [namespace: string, name: string] {
  const [namespace = '', name = ''] = app.split('/');
  return [namespace, name];
}

export async function readLive({ cluster, settings }: SweepContext, record: AppRecord, cached = false): Promise<Live> {
  const raw = await cluster.getApplication(...splitName(record.app), cached);
  if (raw === undefined) return { is: 'gone' };
  const parsed = parseApplication(raw);
  if ('malformed' in parsed) return { is: 'malformed' };
  const app = parsed.application;
  if (app.metadata.uid !== record.uid) return { is: 'gone' };
  if (!isServed(app, settings)) return { is: 'deselected' };
  const config = configOf(app, settings);
  return { is: configKey(app, config) === record.key ? 'current' : 'edited', app, config };
}

/** The Application need not be well formed. */
export function isServed(application: unknown, { namespaces, selector }: Settings): boolean {
  const parsed = parseSelector(selector ?? '');
  const isSelected = 'selector' in parsed && selects(parsed.selector, labelsOf(application));
  return isSelected && namespaces.includes(String(metadataOf(application).namespace));
}
