const SCALARS = `
flags: [yes, No, on, OFF, y, N, True, tRue, "yes"]
nulls: [~, null, Null, "null"]
nothing:
whole: [0, -0, 7, +7, 010, 08, 0o17, 0x1F, -0x1f, 0b11, 1_000, 999999, 1000000, 1234567, 12345678901234567890]
broken: [1.10, 1., .5, -0.0, 1e3, 1E-7, 0.0001, 0.00001, 1.5e30, 1234e567, 1.2.3, 1:30, 0x, +, _1, -.5]
dates: [2024-01-02, 2024-01-02T03:04:05Z]
tagged: !!str 12
on: key
1.50: key
0x10: key
twice: 1
twice: 2
base: &base {a: 1, b: 2}
after: {<<: *base, a: 3}
before: {a: 3, <<: *base}
several: {<<: [{a: 4}, *base]}
again: {<<: *base, <<: {a: 5}}
arrows: <<
hollow: {map: {}, list: []}
folded: >
  one
  two
__proto__: {polluted: yes}
`;

/** The repository that the Git generators read. */
export const FILES = {
  'apps/api/config.json': '{"name": "api", "port": 80, "cluster": {"env": "prod", "zones": ["a", "b"]}, "path": "own"}',
  'apps/api/overlays/dev/config.json': '{"name": "api-dev", "cluster": {"env": "dev"}}',
  'apps/Web_Shop/config.json': '{"name": "shop", "cluster": {"env": "dev"}}',
  'apps/old/config.json': '{"name": "old", "cluster": {"env": "prod"}}',
  'apps/.hidden/config.json': '{"name": "hidden"}',
  'apps/.hidden/inner/README.md': '',
  'apps/linked': { content: 'api', mode: '120000' },
  'root.yaml': 'name: root\nitems:\n- {item: one}\n- {item: two}\n',
  'saved/bom.json': '\ufeff{"name": "bom"}',
  'saved/crlf.yaml': '\ufeff# saved on Windows\r\nname: crlf\r\ntext: |\r\n  one\r\n  two\r\n',
  'saved/tabs.json': '{\r\n\t"name":"tabs",\r\n\t"url": "a\\\\/b \\u00e9",\r\n\t"list": [\r\n\t\t1,\r\n\t],\r\n}\r\n',
  'saved/documents.yaml': '# first\n---\nname: first\n---\nname: [second\n',
  'saved/blank-document.yaml': '---\n---\nname: second\n',
  'saved/ended.yaml': '%YAML 1.1\n---\nname: ended\n...\n',
  'saved/unended.yaml': 'text: |\n  one\n  \ttwo',
  'saved/empty.yaml': '',
  'saved/comment.yaml': '# nothing yet\n',
  'saved/no-items.json': '[]',
  'saved/list.yaml': '- name: one\n- name: two\n-\n',
  'saved/link.yaml': { content: '../root.yaml', mode: '120000' },
  'sites/north/shop.yaml': 'values: {size: 2, tls: {enabled: true}}\ndefaults: {size: 1, tier: web}\n',
  'sites/south/shop.yaml': 'values: {size: 5}\ndefaults: {size: 1, tier: web}\n',
  'conf/base.yaml': 'tag: "1"\nimage: {name: shop, tag: "1"}\n',
  'conf/flat/north.yaml': 'name: north\ntag: "2"\n',
  'conf/nested/north.yaml': 'name: north\nimage: {tag: "2"}\n',
  'conf/nested/south.yaml': 'name: south\nimage: {pull: Always}\n',
  'scalars/all.yaml': SCALARS,
  'bad/syntax.yaml': 'name: [a\n',
  'bad/tab.yaml': 'a:\n\tb: 1\n',
  'bad/slash.json': '{"url": "a\\/b"}',
  'bad/emoji.json': '{"face": "\\ud83d\\ude00"}',
  'bad/tab-line.yaml': 'a: 1\n\t\nb: 2\n',
  'bad/null-key.yaml': '~: 1\n',
  'bad/anchor.yaml': 'a: &x.y 1\n',
  'bad/text.yaml': 'just text\n',
  'bad/items.yaml': '- a\n',
  'bad/infinite.yaml': 'size: .inf\n',
  'bad/braces.yaml': 'name: {{name}}\n',
  'bad/dangling.yaml': { content: 'nowhere', mode: '120000' },
} as const;
