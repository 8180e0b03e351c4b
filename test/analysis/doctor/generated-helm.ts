import { posix } from 'node:path';
import { startDraft } from './draft.js';
import { link, yaml } from './support.js';

const CHART = 'charts/shop';

/** A chart with dependencies, whose templates, values and files reach other files in the ways that Helm allows. */
export function generateHelm(seed: number) {
  const draft = startDraft(seed);
  const { files, absent, unique, pick, chance, times, spelt } = draft;
  let isBuilt = false;

  /** An expression that gives a new file of the chart in `dir`, which may ask for another in turn. */
  function fileUse(dir: string, depth: number): string {
    const [folder, stem] = [pick(['', 'conf/', 'conf/deep/']), unique('f')];
    const name = `${folder}${stem}.md`;
    const isTemplate = depth > 0 && chance(0.5);
    const content = isTemplate ? `mark {{ ${fileUse(dir, depth - 1)} }}` : 'mark';
    if (!isTemplate && chance(0.15)) absent[`${dir}/${name}`] = content;
    else if (chance(0.8)) files[`${dir}/${name}`] = content;
    else files[`${dir}/${name}`] = link(posix.join(posix.relative(`${dir}/${folder}`, dir), draft.add(dir, content)));
    const text = pick([
      `.Files.Get "${name}"`,
      `$.Files.Get \`${name}\``,
      `.Files.GetBytes "${name}" | toString`,
      `.Files.Lines "${name}" | join ""`,
      `(.Files.Glob "${folder}${stem}.{md,txt}").Get "${name}"`,
      `(.Files.Glob "**${stem}.*").Get "${name}"`,
      `.Files.Get (printf "${folder}%s.md" "${stem}")`,
      ...(chance(0.3) ? [`"${name}" | .Files.Get`, `(index . "Files").Get "${name}"`] : []),
    ]);
    return isTemplate ? `tpl (${text}) .` : text;
  }

  /** Values that hold a template, and the expression that runs it. */
  function valuesFor(dir: string, expressions: string[]): object {
    const key = unique('k');
    if (chance(0.4)) return { [key]: 'mark' };
    expressions.push(`tpl (.Values.${key} | default "") .`);
    return { [key]: `mark {{ ${fileUse(dir, 1)} }}` };
  }

  function chart(dir: string, expressions: string[], values: object, dependencies?: object[]): void {
    const name = posix.basename(dir);
    const fields = {
      apiVersion: 'v2',
      name,
      version: '1.0.0',
      appVersion: 'mark',
      ...(dependencies && { dependencies }),
    };
    const all = ['.Values', '.Chart.AppVersion', '"mark"', ...expressions, ...times(2, () => fileUse(dir, 2))];
    const data = all.map((one, at) => `  k${at}: {{ ${one} | toJson | quote }}\n`).join('');
    files[`${dir}/Chart.yaml`] = yaml(spelt(fields));
    files[`${dir}/templates/all.yaml`] = `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ${name}}\ndata:\n${data}`;
    (Object.keys(values).length > 0 ? files : absent)[`${dir}/values.yaml`] = yaml({ own: 'mark', ...values });
    if (chance(0.5)) files[`${dir}/README.md`] = 'mark';
  }

  const expressions = [];
  const values = chance(0.7) ? valuesFor(CHART, expressions) : {};
  const dependencies = times(1, () => {
    const name = unique('dep');
    const isCopied = chance(0.5);
    const dir = isCopied ? `${CHART}/charts/${name}` : `${draft.anywhere()}/${name}`;
    const own = [];
    values[name] = valuesFor(dir, own);
    chart(dir, own, chance(0.5) ? valuesFor(dir, own) : {});
    if (chance(0.5)) {
      const helper = `{{ define "${name}" }}mark {{ ${fileUse(CHART, 1)} }}{{ end }}`;
      files[`${dir}/templates/${pick(['_a.tpl', 'parts/_a.tpl', 'NOTES.txt'])}`] = helper;
      expressions.push(`include "${name}" .`);
    }
    isBuilt = !isCopied;
    return spelt({ name, version: '1.0.0', repository: `file://${isCopied ? '../gone' : posix.relative(CHART, dir)}` });
  });

  // Argo CD joins value files to the source's path as it is written, and passes them on as absolute paths.
  const path = chance(0.3) ? 'sites/north/chart' : CHART;
  if (path !== CHART) files[path] = link(`../../${CHART}`);
  const args = ['helm', 'template', 'shop', CHART];
  const valueFiles = times(2, () => {
    const stem = `${pick([posix.dirname(path), 'env'])}/${unique('v')}`;
    const [real, written] = pick([
      ['', ''],
      ['-main', '-$ARGOCD_APP_SOURCE_TARGET_REVISION'],
      ['-cart', '-$ARGOCD_APP_NAME'],
      ['-a', '-*'],
    ]);
    files[`${stem}${real}.yaml`] = yaml(valuesFor(CHART, expressions));
    args.push('--values', `${stem}${real}.yaml`);
    return `${chance(0.5) ? `/${stem}` : posix.relative(path, stem)}${written}.yaml`;
  });
  const valuesObject = valuesFor(CHART, expressions);
  for (const [key, value] of Object.entries(valuesObject)) args.push('--set-json', `${key}=${JSON.stringify(value)}`);

  chart(CHART, expressions, values, dependencies);
  if (chance(0.4)) files[`${CHART}/.helmignore`] = pick(['deep/', '/conf/*.md', 'README.md', 'f?.md']);
  const commands = [...(isBuilt ? [{ args: ['helm', 'dependency', 'build', CHART] }] : []), { args }];
  return { files, absent, commands, source: { path, helm: { valueFiles, valuesObject } } };
}
