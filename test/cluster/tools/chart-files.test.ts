import { expect, test } from 'vitest';
import { mayMatch } from '../../../lib/watch/inputs/gobwas.js';
import { manifest, yaml } from '../../analysis/doctor/support.js';
import { generateGlob, generateTemplate, NAMES } from '../../fuzz/shapes.js';
import { seededRandom } from '../../model/random.js';
import { judge } from '../../watch/auto/support.js';
import { inRoot, render } from './render.js';

// PATHGATE_TEST_SEEDS=300 tries more.
const SEEDS = [...Array(Number(process.env.PATHGATE_TEST_SEEDS ?? 2)).keys()];

const VALUES = `# Such as {{ .Files.Get .Values.other }}\nname: a\nsecond: conf/b.txt\nrun: '{{ "motd.txt" | .Files.Get }}'\n`;
const CHART = {
  'apps/cart/Chart.yaml': yaml({ apiVersion: 'v2', name: 'cart', version: '1.0.0' }),
  'apps/cart/values.yaml': VALUES,
  ...Object.fromEntries(NAMES.map((name) => [`apps/cart/${name}`, `@${name}@`])),
};

/** What each template prints, in one run of Helm. */
async function printed(templates: string[]): Promise<string[]> {
  const files = {
    'apps/cart/templates/_all.tpl': templates.map((text, at) => `{{ define "t${at}" }}${text}{{ end }}`).join(''),
    'apps/cart/templates/all.yaml': templates.map((_, at) => `# >{{ include "t${at}" . | toJson }}\n`).join(''),
  };
  const output = await render({ ...CHART, ...files }, inRoot('helm template apps/cart'));
  return [...output.matchAll(/^# >(.*)/gm)].map(([, json]) => JSON.parse(json));
}

const readIn = (output: string): string[] => NAMES.filter((name) => output.includes(`@${name}@`));

async function watchedWith(template: string): Promise<string[]> {
  const change = Object.fromEntries(NAMES.map((name) => [`apps/cart/${name}`, 'new']));
  const { files = [] } = await judge(
    { ...CHART, 'apps/cart/templates/a.yaml': template },
    manifest({ paths: null }),
    change,
  );
  return NAMES.filter((name) => files.includes(`apps/cart/${name}`));
}

const USUAL = [
  '{{ range $path, $_ := .Files.Glob "conf/*" }}{{ $.Files.Get $path }}{{ end }}',
  '{{- range $path, $bytes := (.Files.Glob "conf/**") -}}{{ $bytes | toString }}{{ $.Files.Lines $path }}{{- end -}}',
  '{{ $root := . }}{{ $all := .Files.Glob "conf/*.txt" }}{{ if $all }}{{ range $p, $_ := $all }}{{ tpl ($root.Files.Get $p) $root }}{{ end }}{{ end }}',
  '{{ with .Files.Glob "conf/*" }}{{ range $p, $_ := . }}{{ $p | $.Files.Get }}{{ end }}{{ end }}',
  '{{ range $p, $_ := .Files.Glob "conf/*" }}{{ with $ }}{{ .Files.Get $p }}{{ end }}{{ end }}',
  '{{ $glob := "conf/*" }}{{ (.Files.Glob $glob).AsConfig }}',
  '{{ ("conf/*" | .Files.Glob).AsConfig }}',
  '{{ range $p, $_ := .Files.Glob (printf "conf/%s*" "a") }}{{ $.Files.Get $p }}{{ end }}',
  '{{ "motd.txt" | .Files.Get }}',
  '{{ .Files.Get ("motd.txt") }}',
  '{{ .Files.Get\n  "motd.txt" }}',
  '{{ (.Files).Get `motd.txt` }}',
  '{{ $name := "motd.txt" }}{{ .Files.Get $name }}',
  '{{ $files := .Files }}{{ $files.Get "motd.txt" }}',
  '{{ $files := .Files }}{{ range tuple "conf/a.txt" "motd.txt" }}{{ $files.Get . }}{{ end }}',
  '{{ range $name := list "a" "b" }}{{ $.Files.Get (printf "conf/%s.txt" $name) }}{{ end }}',
  '{{ range $key, $name := dict "one" "motd.txt" }}{{ $.Files.Get $name }}{{ end }}',
  '{{ range splitList " " "conf/a.txt motd.txt" }}{{ $.Files.Get . }}{{ end }}',
  '{{ with .Files }}{{ .Get "motd.txt" }}{{ end }}',
  '{{ with $name := "motd.txt" }}{{ $.Files.Get . }}{{ end }}',
  '{{ index .Files "motd.txt" | toString }}',
  '{{ (index . "Files").Get "motd.txt" }}',
  '{{ .Files.Get (print "conf/" "a.txt") }}',
  '{{ .Files.Get (list "conf" "a.txt" | join "/") }}',
  '{{ printf "%s/%s" "conf" "a.txt" | .Files.Get }}',
  '{{ $context := dict "Values" .Values "Files" .Files }}{{ $context.Files.Get "motd.txt" }}',
  '{{/* .Files.Get $name */}}{{- /* .Files }} */ -}}# see .Files.Glob\n{{ .Files.Get "motd.txt" }}',
  '{{ tpl .Values.run . }}',
];

test("the usual ways of naming a chart's files watch just what Helm reads", async () => {
  const real = (await printed(USUAL)).map(readIn);
  expect(real.filter((names) => names.length === 0)).toEqual([]);
  for (const [at, template] of USUAL.entries()) {
    // With tpl, any value may run.
    const names = NAMES.filter((name) => real[at].includes(name) || (name === 'motd.txt' && template.includes('tpl')));
    expect(await watchedWith(template), template).toEqual(names);
  }
});

test.for(SEEDS)('no file that Helm reads for a generated template is missed: seed %i', async (seed) => {
  const random = seededRandom(seed);
  const templates = Array.from({ length: 150 }, () => generateTemplate(random));
  const real = (await printed(templates)).map(readIn);
  let narrow = 0;
  for (const [at, template] of templates.entries()) {
    const watched = await watchedWith(template);
    expect(watched, template).toEqual(expect.arrayContaining(real[at]));
    if (real[at].length > 0 && watched.length < NAMES.length) narrow++;
  }
  // Watching everything would pass too.
  expect(narrow).toBeGreaterThan(15);
});

test.for(SEEDS)("no file that Helm's Glob gives is missed: seed %i", async (seed) => {
  const random = seededRandom(seed);
  const globs = Array.from({ length: 400 }, () => generateGlob(random));
  const real = (await printed(globs.map((glob) => `{{ range .Files.Glob \`${glob}\` }}{{ toString . }}{{ end }}`))).map(
    readIn,
  );
  for (const [at, glob] of globs.entries()) {
    const matches = mayMatch(glob, true, () => {});
    expect(matches ? real[at].filter(matches) : NAMES, glob).toEqual(real[at]);
  }
  expect(real.filter(({ length }) => length > 0 && length < NAMES.length).length).toBeGreaterThan(40);
});
