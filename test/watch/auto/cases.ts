import { chart, configMap, moves, stays } from '../../analysis/doctor/cases.js';
import { link, yaml } from '../../analysis/doctor/support.js';

// Like doctor's cases, and rendered by a real Argo CD too. Here `auto` is more exact than an annotation can be.

const withSource = (source = {}) => ({ paths: null, source });
const PART = { name: 'part', version: '1.0.0', repository: 'file://../../libs/part' };
const needing = (fields = {}, values = {}) => ({
  ...chart('apps/kiosk', '1', { dependencies: [{ ...PART, ...fields }] }),
  ...chart('libs/part'),
  'apps/kiosk/values.yaml': yaml(values),
});
const NEW_PART = { 'libs/part/values.yaml': 'v: new' };
const copyIn = (dir) => {
  const files = Object.entries(chart('apps/kiosk/charts/part'));
  return Object.fromEntries(files.map(([path, text]) => [path.replace('charts/part', dir), text]));
};

const DEPENDENCIES = [
  ...['charts/_part', 'charts/.part', 'charts/other/charts/part'].map((dir) =>
    moves(
      `a dependency with a copy in ${dir}`,
      { ...needing(), ...chart('apps/kiosk/charts/other'), ...copyIn(dir) },
      withSource(),
      NEW_PART,
    ),
  ),
  stays('a copy that Helm passes over', { ...needing(), ...copyIn('charts/_part') }, withSource(), {
    'apps/kiosk/charts/_part/values.yaml': 'v: new',
  }),
  stays(
    "a dependency's own dependency, which Argo CD does not build",
    {
      ...needing(),
      ...chart('libs/part', '1', { dependencies: [{ name: 'core', version: '1.0.0', repository: 'file://../core' }] }),
      ...chart('libs/core'),
    },
    withSource(),
    { 'libs/core/values.yaml': 'v: new' },
  ),
];

const [ON, OFF] = [true, false].map((enabled) => ({ part: { enabled } }));
const CONDITION = { condition: 'part.enabled' };
const switched = (values, own) => ({ ...needing(CONDITION, values), 'apps/kiosk/prod.yaml': yaml(own ?? {}) });
const helm = (options = {}) => withSource({ helm: { valueFiles: ['prod.yaml'], ...options } });
const parameter = (value, more) => helm({ parameters: [{ name: 'part.enabled', value, ...more }] });

const SWITCHES = [
  stays('a dependency that the chart switches off', switched(OFF), helm(), NEW_PART),
  stays('a dependency that a value file switches off', switched(ON, OFF), helm(), NEW_PART),
  stays('a dependency that inline values switch off', switched(ON), helm({ values: yaml(OFF) }), NEW_PART),
  stays('a dependency that a parameter switches off', switched(ON, ON), parameter('false'), NEW_PART),
  stays(
    'a dependency that a tag switches off',
    needing({ tags: ['a'] }, { tags: { a: false } }),
    withSource(),
    NEW_PART,
  ),
  stays('a copy that is switched off', { ...switched(OFF), ...copyIn('charts/part') }, helm(), {
    'apps/kiosk/charts/part/values.yaml': 'v: new',
  }),
  moves('a dependency that a value file switches on', switched(OFF, ON), helm(), NEW_PART),
  moves('a dependency that a values object switches on', switched(OFF), helm({ valuesObject: ON }), NEW_PART),
  moves('a dependency whose switch is a text', switched(OFF), parameter('false', { forceString: true }), NEW_PART),
  moves('a dependency whose switch is taken away', switched(OFF, { part: { enabled: null } }), helm(), NEW_PART),
  moves(
    'a dependency that an override switches on',
    { ...switched(OFF), 'apps/kiosk/.argocd-source.yaml': yaml({ helm: { valuesObject: ON } }) },
    helm(),
    NEW_PART,
  ),
  moves(
    'a dependency that is off under only one of its aliases',
    {
      ...switched(OFF),
      ...chart('apps/kiosk', '1', {
        dependencies: [
          { ...PART, ...CONDITION },
          { ...PART, alias: 'second' },
        ],
      }),
      'apps/kiosk/values.yaml': yaml(OFF),
    },
    helm(),
    NEW_PART,
  ),
  moves(
    'a dependency whose switch Helm ignores',
    { ...switched(OFF), 'apps/kiosk/.helmignore': '/values*' },
    helm(),
    NEW_PART,
  ),
  moves('the commit that switches a dependency on', switched(OFF), helm(), { 'apps/kiosk/prod.yaml': yaml(ON) }),
];

const selecting = (verdict, directory, name) =>
  verdict(
    `${name} with ${JSON.stringify(directory)}`,
    { 'apps/kiosk/main.yaml': configMap('main'), [`apps/kiosk/${name}`]: configMap('a') },
    withSource({ directory: { recurse: true, ...directory } }),
    { [`apps/kiosk/${name}`]: configMap('a', '2') },
  );

const PATTERNS = [
  selecting(moves, { exclude: '[a-z0-9][a-z0-9].yaml' }, 'a1.yaml'),
  selecting(moves, { exclude: '{a1.yaml,[}' }, 'a1.yaml'),
  selecting(moves, { exclude: '[^b]1.yaml' }, 'a1.yaml'),
  selecting(moves, { exclude: '{x*a1.yaml,a1.yaml}' }, 'a1.yaml'),
  selecting(moves, { include: '[^a]1.yaml' }, 'a1.yaml'),
  selecting(moves, { include: 'sub/*/a.yaml' }, 'sub/a.yaml'),
  selecting(moves, { include: '{main.yaml,a1.yaml' }, 'a1.yaml'),
  selecting(moves, { include: 'a\\1.yaml' }, 'a1.yaml'),
  selecting(stays, { include: '[a-z0-9]*' }, 'a1.yaml'),
  selecting(stays, { exclude: '{config.json,sub/*}' }, 'sub/a.yaml'),
  selecting(stays, { exclude: '[a-z][0-9].{yaml,yml}' }, 'a1.yaml'),
];

const quoted = (between) => `${configMap('a').replace("'1'", '')}    "one\\\n${between}    two"\n`;
const BOARDS = {
  ...chart('apps/kiosk'),
  'apps/kiosk/templates/boards.yaml': `${configMap('boards')}  {{- range $path, $_ := .Files.Glob "boards/*.json" }}
  {{ base $path }}: {{ $.Files.Get $path | quote }}
  {{- end }}\n`,
  'apps/kiosk/boards/a.json': '1',
  'apps/kiosk/prod.yaml': 'v: prod',
  'apps/kiosk/dev.yaml': 'v: dev',
};

const SUBCHART = { ...chart('apps/kiosk/charts/part', '.Files.Get .Values.v'), 'apps/kiosk/charts/part/plain': '1' };

const OTHERS = [
  moves('a blank line after a backslash', { 'apps/kiosk/a.yaml': quoted('') }, withSource(), {
    'apps/kiosk/a.yaml': quoted('\n'),
  }),
  stays("another environment's values, beside a loop over a glob", BOARDS, helm(), { 'apps/kiosk/dev.yaml': 'v: 2' }),
  stays(
    "another environment's values, beside a subchart that reads any of its files",
    { ...BOARDS, ...SUBCHART },
    helm(),
    { 'apps/kiosk/dev.yaml': 'v: 2' },
  ),
  moves('a file of a subchart that reads any of its files', { ...BOARDS, ...SUBCHART }, helm(), {
    'apps/kiosk/charts/part/plain': '2',
  }),
  moves('a new file for a loop over a glob', BOARDS, helm(), { 'apps/kiosk/boards/b.json': '2' }),
  moves(
    'a file under the second of two symlinks to one directory',
    {
      ...chart('apps/kiosk', '.Files.Get "conf/b/v"'),
      'apps/kiosk/conf/a': link('../../../shared'),
      'apps/kiosk/conf/b': link('../../../shared'),
      'shared/v': '1',
    },
    withSource(),
    { 'shared/v': '2' },
  ),
  moves(
    'a template beside a .helmignore with a lone slash',
    { ...chart('apps/kiosk'), 'apps/kiosk/.helmignore': '/\n' },
    withSource(),
    {
      'apps/kiosk/templates/cm.yaml': configMap('new'),
    },
  ),
];

export const AUTO_CASES = [DEPENDENCIES, SWITCHES, PATTERNS, OTHERS].flat();
