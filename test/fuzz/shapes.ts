import type { Random } from '../model/random.js';

// Valid templates and globs, made at random. Real Helm runs them, and the fuzzer mutates them.

export const NAMES = ['a', 'conf/a.txt', 'conf/b.txt', 'conf/deep/a.txt', 'conf.txt', 'motd.txt', 'values-dev.yaml'];

export const times = <T>(count: number, make: (at: number) => T): T[] =>
  Array.from({ length: count }, (_, at) => make(at));

export function generateGlob(random: Random): string {
  const { pick, below, weighted, chance } = random;
  const piece = (text: string, depth: number): string =>
    weighted([
      [10, () => text],
      [3, () => pick(['*', '*', '**'])],
      // As a choice, these make the library panic.
      [depth === 2 ? 1 : 0, () => pick([`${text}*${text}`, `${text}**${text.at(-1)}`, `**/${text}`])],
      [1, () => pick(['?', '[a-c]', '[!x]', '[^a]', '[abc]', '[a-cx-z]', '[', '\\a', '}', ',']) + text.slice(1)],
      [depth, () => `{${times(1 + below(3), () => piece(chance(0.6) ? text : pick(['x', 'a']), depth - 1)).join()}}`],
    ])();
  return pick(NAMES)
    .split(/(?=[./])|(?<=\/)/)
    .map((text) => piece(text, 2))
    .join('');
}

/** Every variable holds a text, but for `$f`, which holds `.Files`. */
export function generateTemplate(random: Random): string {
  const { pick, below, weighted, chance } = random;
  const variable = () => pick(['$a', '$b']);
  const text = (depth: number, dot: string): string => {
    const inner = () => text(depth - 1, dot);
    return weighted([
      [4, () => JSON.stringify(pick([...NAMES, 'conf', 'conf/', 'b', '.txt']))],
      [4, variable],
      [dot === 'text' ? 4 : 0, () => '.'],
      [0.3, () => pick(['$.Values.name', '$.Values.second', '"mot\\x64.txt"'])],
      [depth, () => `(printf "${pick(['conf/%s.txt', '%v', '%s.txt', 'conf/%.1s.txt', '%[1]s'])}" ${inner()})`],
      [
        depth,
        () =>
          `(${pick(['print', 'default', 'coalesce', 'or', 'trimPrefix', 'printf "%s%s"', 'printf "%[2]s"'])} ${inner()} ${inner()})`,
      ],
      [depth, () => `(${inner()} | ${pick(['toString', 'clean', 'base', 'replace "a" "b"', 'printf "conf/%s"'])})`],
      [
        depth,
        () => `(list ${inner()} ${inner()} | ${pick(['first', 'last', 'join "/"', 'join ""', 'reverse | first'])})`,
      ],
      [
        depth / 2,
        () => pick([`(ternary ${inner()} ${inner()} ${chance(0.5)})`, `(index (list ${inner()} ${inner()}) 1)`]),
      ],
    ])();
  };
  const files = (dot: string): string =>
    weighted([
      [8, pick(['$.Files', '$f', '(index $ "Files")', '(get $ "Files")'])],
      [dot === 'text' ? 0 : 8, dot === 'files' ? '(.)' : '.Files'],
      [0.5, pick(['(first (list $f))', '(dict "x" $f).x', '(dict "Files" $f).Files', '(pluck "Files" $ | first)'])],
    ]);
  const body = (depth: number, dot: string): string =>
    times(1 + below(3), () => {
      const [name, inside] = [text(2, dot), (next = dot) => body(depth - 1, next)];
      const end = () => `${chance(0.3) ? `{{ else }}${inside()}` : ''}{{ end }}`;
      return weighted([
        [
          4,
          () =>
            pick([
              `{{ ${files(dot)}.Get ${name} }}`,
              `{{ ${name} | ${files(dot)}.Lines }}`,
              `{{ index ${files(dot)} ${name} | toString }}`,
            ]),
        ],
        [3, () => `{{ ${variable()} ${pick([':=', '='])} ${name} }}`],
        [0.5, () => `{{ $f ${pick([':=', '='])} ${files(dot)} }}`],
        [
          depth,
          () =>
            `{{ if ${pick(['true', 'false', `${variable()} := ${name}`])} }}${inside()}${chance(0.2) ? `{{ else if true }}${inside()}` : ''}${end()}`,
        ],
        [depth, () => `{{ with ${pick([name, '""'])} }}${inside('text')}${end()}`],
        [depth / 2, () => `{{ with ${files(dot)} }}${inside('files')}${end()}`],
        [
          depth,
          () =>
            `{{ range ${pick(['', '$a := ', '$i, $b := '])}list ${name} ${text(1, dot)} }}${inside('text')}{{ end }}`,
        ],
        [
          depth,
          () =>
            `{{ range ${variable()}, $_ := ${files(dot)}.Glob ${pick(['"conf/*"', '"**.txt"', name])} }}{{ with $ }}${inside('root')}{{ end }}{{ end }}`,
        ],
      ])();
    }).join('');
  return `{{ $a := "a" }}{{ $b := "motd.txt" }}{{ $f := .Files }}${body(2, 'root')}`;
}
