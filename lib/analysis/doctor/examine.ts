import { type Application, asApplication } from '../../argocd/application.js';
import { messageOf } from '../../common/errors.js';
import { type LabelSelector, selects } from '../../common/selector.js';
import type { Settings } from '../../common/settings.js';
import { fieldsOf, objectName, textOf } from '../../common/values.js';
import { type AppConfig, configOf, pathsAnnotation } from '../../gate/config.js';
import { editsForOwner } from '../../gate/migrate/modes.js';
import { ROLLOUT_KEY } from '../../gate/rollout/definition.js';
import { parseRollout } from '../../gate/rollout/format.js';
import type { Snapshots } from '../../watch/inputs/snapshot.js';
import { type Finding, finding, firstOfEach, problemFinding, someOf } from './finding.js';
import { checkAuto, checkIgnored, checkPaths } from './paths.js';
import { checkSource, inputFinder, unreadableSource } from './sources.js';

/** What Applications are judged against. */
export interface Surroundings {
  settings: Settings;
  snapshots: Snapshots;
  rollouts: CheckedRollout[];
}

/** Never throws: what goes wrong with one Application is among its findings. */
export type Examiner = (app: Application) => Promise<Finding[]>;

/** Use one examiner for a whole fleet, since it reads only once what Applications share. */
export function createExaminer(surroundings: Surroundings): Examiner {
  const { settings, snapshots, rollouts } = surroundings;
  const inputsOf = inputFinder(snapshots, settings);

  async function checkFiles(app: Application, config: AppConfig): Promise<Finding[]> {
    try {
      const sources = (await inputsOf(app, config)).map((inputs) => checkSource(inputs, app, config, settings));
      const paths = pathsAnnotation(app);
      // An annotation over the limit has its own finding, and a source that is not served needs none.
      const checksPaths = paths !== undefined && (paths !== '' || config.sources.some(Boolean));
      return [
        ...sources.flatMap((source) => source.findings),
        ...(config.renderSpec ? sources.flatMap((source) => checkAuto(config, source)) : []),
        ...(!config.renderSpec && checksPaths ? checkPaths(paths, sources) : []),
        ...sources.flatMap((source) => checkIgnored(config.ignore, source)),
      ];
    } catch (error) {
      return [unreadableSource(`Its files could not be read: ${messageOf(error)}`)];
    }
  }

  return async (app) => {
    const config = configOf(app, settings);
    const own = checkConfig(app, config);
    if (config.mode === 'off' || config.sources.length === 0) return own;
    const findings = [...own, ...checkMembership(app, config, rollouts), ...(await checkFiles(app, config))];
    // Sources in one repository often have the same thing wrong.
    return firstOfEach([...new Map(findings.map((one) => [`${one.code} ${one.message}`, one])).values()]);
  };
}

export function objectNotChecked(what: string, fix: string): Finding {
  return finding('object-not-checked', `${what}, so it was not checked.`, fix);
}

/** These mistakes in annotations lose no change, so they are reported as warnings. */
const NEAR_MISSES = ['unknown-paths', 'unknown-on-drift', 'on-drift-in-refresh'];

/** The findings that need no files. */
function checkConfig(app: Application, { problem, caveats }: AppConfig): Finding[] {
  const problems = [...(problem ? [problem] : []), ...caveats, ...editsForOwner(app)];
  return problems
    .map(problemFinding)
    .map((found) =>
      NEAR_MISSES.includes(found.code) ? finding('near-miss-annotation', found.message, found.fix) : found,
    );
}

/** Checks the template of a set that was not expanded. `notExpanded` says why it was not. */
export function checkTemplate(applicationSet: unknown, settings: Settings, notExpanded: Finding): Finding[] {
  const { metadata, spec } = fieldsOf(applicationSet);
  const name = textOf(fieldsOf(metadata).name) ?? '?';
  const template = fieldsOf(fieldsOf(spec).template);
  const { annotations } = fieldsOf(template.metadata);
  const app = asApplication({
    metadata: { name, namespace: '-', uid: '-', annotations, ownerReferences: [{ kind: 'ApplicationSet', name }] },
    spec: template.spec,
  });
  const ours = Object.entries(fieldsOf(annotations)).filter(([key]) => key.startsWith('pathgate/'));
  if (!app || fieldsOf(spec).templatePatch || ours.some(([, value]) => String(value).includes('{{')))
    return [notExpanded];
  const config = configOf(app, settings);
  return config.mode === 'off' && notExpanded.severity !== 'error' ? [] : [...checkConfig(app, config), notExpanded];
}

export interface CheckedRollout {
  /** `namespace/name` of its ConfigMap. */
  name: string;
  selector?: LabelSelector;
  /** `line` counts within the key's text. */
  fault?: { line?: number; finding: Finding };
}

export function checkRollout(configMap: unknown): CheckedRollout {
  const name = objectName(configMap);
  const text = fieldsOf(fieldsOf(configMap).data)[ROLLOUT_KEY];
  if (typeof text !== 'string') {
    const message = `The ConfigMap is labelled as a rollout, but has no text under the key ${ROLLOUT_KEY}.`;
    return { name, fault: { finding: finding('rollout-invalid', message, 'Add the key, or remove the label.') } };
  }
  const parsed = parseRollout(text);
  if ('spec' in parsed) return { name, selector: parsed.spec.selector };
  const { line, cause } = parsed.error;
  const fix = `Correct that line. Until then it holds ${parsed.selector ? 'the Applications that it selects' : 'the Applications that it last selected, or all that could be members'}.`;
  const found = finding('rollout-invalid', `Line ${line} of ${ROLLOUT_KEY}: ${cause}.`, fix);
  return { name, selector: parsed.selector, fault: { line, finding: found } };
}

function checkMembership(app: Application, config: AppConfig, rollouts: CheckedRollout[]): Finding[] {
  const selecting = rollouts.filter(({ selector }) => selector && selects(selector, app.metadata.labels));
  const names = selecting.map(({ name }) => name).sort();
  if (names.length > 1) {
    const message = `More than one rollout selects it (${someOf(names)}), so its changes wait.`;
    return [finding('rollout-overlap', message, "Narrow the rollouts' selectors, or change its labels.")];
  }
  if (names.length === 0 || config.mode !== 'refresh') return [];
  const message = `The rollout ${names[0]} selects it, but in mode refresh it does not wait for its stage.`;
  return [finding('rollout-not-applied', message, 'Give it the mode guard.')];
}
