import { posix } from 'node:path';
import { startDraft } from './draft.js';
import { chart, configMap, template } from './monorepo.js';
import { yaml } from './support.js';

const APP = 'apps/shop';

/** Bases, components, patches and generators, and plugins whose configuration lies behind kustomizations. */
export function generateKustomize(seed: number) {
  const draft = startDraft(seed);
  const { files, unique, pick, chance, times, spelt } = draft;

  function kustomization(dir: string, fields: object): string {
    files[`${dir}/${pick(['kustomization.yaml', 'kustomization.yml', 'Kustomization'])}`] = yaml(spelt(fields));
    return dir;
  }
  const newDir = () => `${draft.anywhere()}/${unique('d')}`;
  const addition = () => yaml([{ op: 'add', path: `/data/${unique('k')}`, value: 'mark' }]);

  /** Plugins that name a file in one field. `content` makes such a file. */
  const PLUGINS = [
    () => ({ list: 'generators', kind: 'ConfigMapGenerator', keys: ['files', '0'], content: () => 'mark' }),
    () => ({ list: 'generators', kind: 'SecretGenerator', keys: ['envs', '0'], content: () => 'A=mark' }),
    (name) => ({ list: 'transformers', kind: 'PatchTransformer', keys: ['path'], content: addition, target: { name } }),
    (_, user) => {
      const [home, name] = [draft.anywhere(), unique('chart')];
      files[`${home}/${name}/Chart.yaml`] = chart(name);
      files[`${home}/${name}/templates/a.yaml`] = template(name, '.Values', '.Chart.AppVersion');
      const fields = { name, releaseName: name, chartHome: posix.relative(user, home) };
      const content = () => `${unique('k')}: mark`;
      return { list: 'generators', kind: 'HelmChartInflationGenerator', keys: ['valuesFile'], content, ...fields };
    },
  ];

  /** A plugin for the kustomization in `user`, which has a ConfigMap called `own`. */
  function plugin(user: string, own: string) {
    const { list, kind, keys, content, ...fields } = draft.weighted(PLUGINS.map((one, at) => [at < 3 ? 3 : 1, one]))(
      own,
      user,
    );
    const newValue = () => draft.add(user, content());
    const config = (name) => {
      const metadata = { name };
      const named = { [keys[0]]: keys.length > 1 ? [newValue()] : newValue() };
      return { apiVersion: 'builtin', kind, metadata, ...spelt(fields), ...named };
    };
    if (chance(0.2))
      return { [list]: [pick([(text) => text, (text) => draft.add(user, text)])(yaml(config(unique('p'))))] };

    const configs = [config(unique('p')), ...(fields.name ? [] : [config(unique('q'))])];
    const text = chance(0.3)
      ? yaml({ apiVersion: 'v1', kind: 'List', items: configs })
      : configs.map(yaml).join('---\n');
    let dir = newDir();
    kustomization(dir, { resources: [draft.add(dir, text)] });
    for (let layers = 1 + draft.below(2); layers > 0; layers--) {
      const overlay = newDir();
      dir = kustomization(overlay, { resources: [draft.nameFrom(overlay, dir)] });
    }
    return { [list]: [draft.nameFrom(user, dir)] };
  }

  function layer(dir: string, depth: number, kind = 'Kustomization'): string {
    const own = unique('cm');
    const below = (kind) => times(depth, () => draft.nameFrom(dir, layer(newDir(), depth - 1, kind)));
    const extras = [
      () => ({ bases: below('Kustomization') }),
      () => ({ components: below('Component') }),
      () => ({ patches: [spelt({ path: draft.add(dir, addition()), target: { name: own } })] }),
      () => ({ patchesStrategicMerge: [draft.add(dir, configMap(own, { [unique('k')]: 'mark' }))] }),
      () => ({ configMapGenerator: [spelt({ name: unique('g'), files: [`key=${draft.add(dir, 'mark')}`] })] }),
      () => ({ secretGenerator: [spelt({ name: unique('g'), env: draft.add(dir, 'A=mark') })] }),
    ];
    if (chance(0.3)) files[`${dir}/unlisted.yaml`] = configMap('unlisted');
    const resources = [draft.add(dir, configMap(own))];
    const chosen = [pick(extras)(), pick(extras)(), chance(depth > 0 ? 0.9 : 0.2) && plugin(dir, own)];
    return kustomization(dir, Object.assign({ kind, resources }, ...chosen));
  }

  layer(APP, 1);
  const commands = [{ args: ['kustomize', 'build', '--enable-helm', '--load-restrictor=LoadRestrictionsNone', APP] }];
  const components = [];
  if (chance(0.4)) {
    const zone = () => yaml({ kind: 'Component', commonAnnotations: { [unique('zone')]: 'mark' } });
    for (const name of ['north', 'south', '.old']) files[`zones/${name}/kustomization.yaml`] = zone();
    for (const name of ['new', 'west']) draft.absent[`zones/${name}/kustomization.yaml`] = zone();
    components.push(`../../${pick(['zones/*', 'zones/n*', 'z*/[r-t]outh', 'zones/?o*h', 'zones/.*'])}`);
    commands.unshift({ cwd: APP, args: ['kustomize', 'edit', 'add', 'component', ...components] });
  }
  return { files, absent: draft.absent, commands, source: { path: APP, kustomize: { components } } };
}
