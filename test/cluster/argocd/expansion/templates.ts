/** One template to a line. */
const lines = (text: string): string[] => text.trim().split('\n');

const LONG = 'the quick brown fox jumps over the lazy dog and then goes on running '.repeat(3).trim();

/** What the templates are given, beside `.path`, `.values` and what `apps/api/config.json` holds. */
export const PARAMETERS = {
  ...{ text: 'Hello, World', blank: '', size: 3, half: 1.5, million: 1234567, yes: true, no: false, none: null },
  ...{ items: ['b', 'a', 'c'], noItems: [], mixed: [1, 'a', null, { k: 'v' }], map: { b: 1, a: { c: 'd' } } },
  'with-dash': 'dash',
  été: 'Straße ÉTÉ İ ΟΔΟΣ',
  yaml: {
    quoted: ['', 'yes', '1', '1.5', '0x1F', 'null', '~', '1:30', '2024-01-02', '2024-01-02T03:04:05Z', '.inf', '1e3'],
    marked: [
      'a: b',
      'a:b',
      'a #b',
      'a#b',
      '- a',
      '-a',
      '-',
      '*',
      "'a'",
      "a'b",
      '"a"',
      ' a',
      'a ',
      'a:',
      '---',
      '{a}',
      'a,b',
      '?',
      ':a',
      'é',
      '=',
      '1.2.3',
      '<<',
    ],
    lines: { kept: 'a\n\n b\n', stripped: 'a\nb', indented: ' a\nb', inList: ['a\nb'] },
    long: { plain: LONG, quoted: `* ${LONG}`, inList: [LONG.replaceAll('fox ', 'fox  ')], word: 'x'.repeat(100) },
    keys: { a10: 1, a2: 1, a02: 1, a100: 1, A: 1, _a: 1, 1: 1, y: 1, 'a b': 1, 'a-b': 1, ab: 1, a: 1, '*': 1 },
    nested: [[1, [2]], { a: [{ b: {}, c: [] }], d: null }, 1.5, 12345678, 1e-7, 1234567.5, true],
  },
};

/** Go templates that render. */
export const TEMPLATES = [
  'a \n\t{{- .text -}} \n b {{-3}} {{ 3 }} c {{- /* gone\n }} */ -}} d{{/**/}} }} {{\n.text\n| lower\n}}',
  '{{ `raw\\n "}}"` }} {{ `a\r\nb` | toJson }}',
  ...lines(String.raw`
{{ .text }} {{ .size }} {{ .half }} {{ .million }} {{ .yes }} {{ .items }} {{ .mixed }} {{ .map }} {{ .été }}
{{ .none }} {{ .missing }} {{ .missing.deeper }} {{ .values.missing }} {{ .constructor }} {{ (.none).a }}
{{ .map.a.c }} {{ $.map.a.c }} {{ (.map).a.c }} {{ (index .map "a").c }} {{ .path.segments }} {{ .values }} {{ .text | }}
{{ "a\tb\n\"\\\u00e9\x41}}" }} {{ 1.25 }} {{ -7 }} {{ +7 }} {{ true }} {{ 10000000 }} {{ list nil }} {{ dict.a }}
{{ index . "with-dash" }} {{ index .path.segments 1 }} {{ index .map "a" "c" }} {{ index .map "z" }} [{{ index .values "z" }}] {{ index .items (sub (len .items) 1) }} {{ index .size }}
{{ $a := 1 }}{{ if true }}{{ $a := 2 }}{{ $a }}{{ end }}{{ $a }}{{ if true }}{{ $a = 3 }}{{ end }}{{ $a }}{{ $m:=.map }}{{ $m.a.c }}
{{ if .blank }}a{{ else if .noItems }}b{{ else if $x := .size }}{{ $x }}{{ else }}d{{ end }}{{ if 0 }}e{{ else }}f{{ end }}{{ if .none }}g{{ end }}
{{ with .map.a }}{{ .c }}{{ $.size }}{{ end }}{{ with .no }}a{{ else with .text }}{{ . }}{{ end }}{{ with $x := .blank }}a{{ else }}{{ .size }}{{ $x }}{{ end }}
{{ range .mixed }}{{ . }},{{ end }}{{ range $i, $x := .items }}{{ $i }}{{ $x }}{{ end }}{{ range $k, $v := .map }}{{ $k }}{{ $v }}{{ end }}{{ range $v := .values }}{{ $v }}{{ end }}
{{ range .noItems }}a{{ else }}b{{ end }}{{ range .missing }}a{{ else }}c{{ end }}{{ range .none }}a{{ end }}{{ range 3 }}{{ . }}{{ end }}{{ range add 1 1 }}{{ kindOf . }}{{ end }}
{{ range until 5 }}{{ if eq . 1 }}{{ continue }}{{ end }}{{ if eq . 3 }}{{ break }}{{ end }}{{ . }}{{ end }} {{ until -2 }}
{{ range 2 }}{{ range 0 }}{{ else }}{{ break }}{{ end }}a{{ range 0 }}{{ else }}{{ continue }}{{ end }}b{{ end }}
{{ and .text .size }} {{ and .blank (fail "no") }} {{ or .blank .no }} {{ or .text (fail "no") }} {{ or .missing .none }} {{ .text | and 1 }} {{ not .missing }} {{ not .map }}
{{ eq .text "a" "Hello, World" }} {{ eq .missing "a" }} {{ eq .none nil }} {{ eq .map nil }} {{ eq .yes true }} {{ eq .half 1.5 }} {{ eq (add 1 2) 3 }} {{ ne .text .blank }} {{ ne .none "" }}
{{ lt 1 2 }} {{ le 2 2 }} {{ gt "b" "a" }} {{ ge .half .size }} {{ lt "～" "😀" }}
{{ .missing | default "d" }} {{ default "d" .no }} {{ default "d" .text }} {{ default 1 .noItems }} {{ default "d" }} {{ empty 0 }} {{ empty .map }} {{ coalesce .none .blank .size }} {{ coalesce }}
{{ all 1 .text }} {{ all 1 .no }} {{ any .no .blank }} {{ any .no 1 }} {{ ternary "a" "b" .yes }} {{ .no | ternary "a" "b" }}
{{ range list .text .size 1 .yes .none .items .map }}{{ kindOf . }} {{ end }}{{ kindIs "map" .values }} {{ kindIs "string" .missing }}
{{ print "a" 1 2 "b" .none .yes }} {{ println "a" 1 }} {{ toString .none }} {{ toString .million }} {{ cat "a" .none 1 }}
{{ printf "%s-%d-%v-%q-%t 100%% %v %v" .text 1 .size "a\"é" .yes .missing .items }} {{ printf "%03d|%04d|%-4s|%4s|%3d" 7 -7 "é" "b" (add 1 1) }}
{{ quote .text .none .size "a\n\\" }} [{{ .missing | quote }}] {{ squote .text 1 }}
{{ lower .text }} {{ upper .text }} {{ lower .été }} {{ upper .été }} {{ title "ab cd-ef_gh 1i" }} {{ nospace " a b\t" }}
[{{ trim " \t\u00a0a b\n" }}] {{ trimAll "-/" "/-a-b/" }} {{ trimPrefix "He" .text }} {{ trimPrefix "x" .text }} {{ trimSuffix "ld" .text }} {{ trimSuffix "" .text }}
{{ trunc 5 .text }} {{ trunc -5 .text }} {{ trunc 50 .text }} {{ trunc -50 .text }} [{{ trunc 0 .text }}] {{ trunc 6 .été }} {{ substr 1 3 .text }} {{ substr -1 3 .text }} {{ substr 7 -1 .text }} {{ substr 7 70 .text }}
{{ replace "l" "$&" .text }} {{ replace "" "-" "aé😀" }} {{ replace "" "-" "" }} {{ repeat 2 "ab" }} {{ indent 2 "a\nb\n" }} {{ nindent 1 "a" }}
{{ contains "lo" .text }} {{ contains .text "lo" }} {{ hasPrefix "He" .text }} {{ hasSuffix "He" .text }}
{{ join "-" .mixed }} {{ join "-" .text }} [{{ join "-" .missing }}] {{ splitList "/" "a//b" | toJson }} {{ splitList "" "é😀" }} {{ splitList "/" "" | len }} {{ split "/" "a/b" }} {{ (split "/" "a/b")._1 }}
{{ range list "" "/" "a" "a/" "/a" "a/b.c/d" "a//b/../c.tar.gz" "../.." "./" "/../a/." }}{{ base . }}|{{ dir . }}|{{ clean . }}|{{ ext . }} {{ end }}
{{ normalize "-_Feature/Ä.b😀c_." }} {{ normalize .été }} {{ repeat 300 "a" | normalize | len }}
{{ $s := "Feature/my_long..branch-name" }}{{ slugify $s }} {{ slugify 15 $s }} {{ slugify 14 $s }} {{ slugify 4 $s }} {{ slugify 0 $s }} {{ slugify 17 false $s }} {{ slugify 12 false $s }} {{ repeat 20 "ab-" | slugify }} [{{ slugify 0 false $s }}]
{{ sha1sum .été }} {{ sha256sum .text }} {{ b64enc .été }} {{ b64dec "w6k=" }}
{{ len .été }} {{ len .items }} {{ len .map }} {{ first .items }} {{ last .path.segments }} {{ first .noItems }} {{ rest .items }} {{ initial .items }} {{ rest .noItems | toJson }} {{ list | toJson }}
{{ append .items 1 }} {{ prepend .items 1 }} {{ concat .items (list (list 1)) }} {{ concat .noItems | toJson }} {{ reverse .items }} {{ compact (list 0 "" 1) }} {{ uniq (list 1 "1" 1 (add 1) (add 1)) }} {{ without .items "a" "z" }}
{{ has "a" .items }} {{ has 1 .mixed }} {{ has "a" .missing }} {{ slice .items 1 }} {{ slice .path.segments 0 1 }} {{ slice .items }} {{ slice .noItems 1 }} {{ sortAlpha .mixed }} {{ sortAlpha 1 }}
{{ dict "a" 1 2 .none "c" }} {{ hasKey . "none" }} {{ hasKey .map "toString" }} {{ hasKey .missing "a" }} {{ get .map "b" }} [{{ get .map "z" }}] {{ pluck "b" .map (dict) .map }} {{ pick .map "b" "z" }} {{ omit .map "b" }}
{{ dig "map" "a" "c" "d" . }} {{ dig "map" "z" "c" "fallback" . }} {{ dig "none" "fallback" . }}
{{ $d := deepCopy .map }}{{ $_ := set $d.a "x" 1 }}{{ $_ = unset $d "b" }}{{ $d }} {{ .map }} {{ set (dict) "__proto__" 1 }}
{{ $a := dict "a" (dict "x" 1 "c" "") "b" 0 "n" 1 "l" (list 1) "e" (list) "s" "s" }}{{ $b := dict "n" nil "z" nil "l" (list 2) "e" (list 2) "s" (dict "k" 1) }}{{ merge (deepCopy $a) .map $b }} {{ mergeOverwrite (deepCopy $a) .map $b }}
{{ range $k, $v := .map }}{{ $k }}{{ end }} {{ keys .map (dict "0" 1) | sortAlpha }} {{ sortAlpha (keys .map) }}
{{ int .half }} {{ int "12" }} {{ int "x" }} {{ int .none }} {{ int .yes }} {{ int64 .million }} {{ atoi "007" }} {{ atoi "1.5" }} {{ trunc (sub 5 2 | int) .text }}
{{ add1 .size }} {{ add 1 "2" .half }} {{ sub 1 3 }} {{ mul 2 3 4 }} {{ div -7 2 }} {{ mod -7 2 }} {{ max 1 .size 2 }} {{ min 1 -1 }} {{ mul 999999999999 999999999999 }}
{{ toJson .mixed }} {{ toJson "<a&b>\u2028\b\f\x01" }} {{ toRawJson "<a&b>" }} {{ toJson .million }} {{ toJson .missing }} {{ toPrettyJson .yaml.nested }} {{ toJson (add 1) }}
{{ fromJson "{\"a\": [1e6, null]}" }} {{ fromJson "{" }} {{ (fromYaml "a: {b: on}").a.b }} {{ fromYamlArray "- 1\n- a" }} {{ fromYamlArray "" | toJson }} {{ fromYaml "" | toJson }}
{{ toYaml .yaml }}
{{ toYaml .text }}|{{ toYaml .missing }}|{{ toYaml .noItems }}|{{ toYaml 1 }}|{{ toYaml "a\nb" }}|{{ toYaml .yaml.long.plain }}|{{ toYaml .path }}|{{ toYaml "" }}
{{ regexMatch "^[A-Z]\\w+, (World|Moon)$" .text }} {{ regexMatch "^a$" "a\n" }} {{ regexFind "[^A-Z\\s]{2,3}" .text }} [{{ regexFind "\\d" .text }}] {{ regexFind "a|ab" "ab" }} {{ regexFind "<.+?>" "<a><b>" }}
{{ regexReplaceAll "^\\d+-(.*)\\.ya?ml$" "10-app.yaml" "$1|$1x|$2|$$|$|$0" }} {{ regexReplaceAll "(?:(a)|(b))+" "xaby" "[$1$2]" }} {{ regexReplaceAllLiteral "[._/-]" "a.b_c/d-e" "$1" }}
{{ regexReplaceAll "a*" "baac😀" "-" }} {{ regexReplaceAll "" "ab" "-" }} {{ regexReplaceAll "^|$" "ab" "-" }} {{ regexReplaceAll "(a{2})?b{1,}c??" "aabbc" "<$1>" }} {{ regexReplaceAll "[\\d-]x{,}" "1x{,}" "-" }}
{{ regexFindAll "a*" "baac" -1 | toJson }} {{ regexFindAll "\\d" "1a2b3" 2 }} {{ regexFindAll "x" "a" -1 | toJson }} {{ regexFindAll "a" "a" 0 | toJson }} {{ regexQuoteMeta "a.b-c+[d]{1}^$|(\\)?*/" }}
{{ range list -1 0 1 2 }}{{ regexSplit ",\\s*" ",a, b," . | toJson }}{{ regexSplit "" "aé😀" . | toJson }}{{ regexSplit "a*" "baac" . | toJson }}{{ regexSplit "a" "" . | toJson }}{{ regexSplit "" "" . | toJson }}{{ end }}
{{ mustRegexMatch "(?i)^HELLO" .text }} {{ mustRegexFind "[[:upper:]][[:^space:]]+\\z" .text }} {{ mustRegexFindAll "(?m)^\\p{Lu}" "A\nÉ" -1 }} {{ mustRegexSplit "\\Q.\\E" "a.b" -1 }} {{ regexFind "(?sU)a.+" "a\nb" | toJson }} {{ regexFind "\\p{Greek}+" .été }}
{{ mustRegexReplaceAll "(?P<a>\\pL)(?<b>\\d)" "é1" "$b$a" }} {{ mustRegexReplaceAllLiteral "\\b" "a b" "$0" }} {{ regexMatch "(?=a)" "a" }} {{ regexMatch "(" "(" }} {{ regexMatch "(a)\\1" "aa" }}
{{ range list "NorthKiosk" "HTTPServer" "http_server" "some-API key" "_a__b_" "--" "" "a" "Bld4Floor3rd" "HTTP20xOK" "http2xx" "Duration2m3s" "v1.2-Beta" "a.-b+C" "GOLANG_IS_GREAT" "aBC" "éTé ÉTÉ" }}{{ camelcase . }}|{{ snakecase . }}|{{ kebabcase . }}|{{ swapcase . }}|{{ title . }}|{{ untitle . }} {{ end }}
{{ $v := semver "v1.02.3-rc.1+b.7" }}{{ $v }} {{ $v.Major }} {{ $v.Minor }} {{ $v.Patch }} {{ $v.Prerelease }} {{ $v.Metadata }} {{ $v.Original }} {{ $v.String }} {{ $v.IncPatch }} {{ $v.IncMinor.IncPatch }} {{ $v.IncMajor.Major }} {{ $v.SetPrerelease "" }} {{ $v.SetMetadata "x" }}
{{ $v := semver "1.4" }}{{ toJson $v }} {{ dict "v" $v | toYaml }} {{ quote $v }} {{ printf "%s %d" $v $v.Minor }} {{ kindOf $v }} {{ kindOf $v.Major }} {{ add $v.Major 1 }} {{ ge $v.Minor 4 }} {{ has $v.Major (list 1) }} {{ with $v }}{{ .Minor }}{{ end }}
{{ $v := semver "1.4.0" }}{{ range list "1.4" "1.4.0-0" "1.10.0" }}{{ semver . | $v.Compare }} {{ $v.Equal (semver .) }} {{ $v.LessThan (semver .) }} {{ $v.LessThanEqual (semver .) }} {{ $v.GreaterThan (semver .) }} {{ $v.GreaterThanEqual (semver .) }}, {{ end }}
{{ range $c := list ">=1.4" ">=1.4-0" "^1.2" "~1.4.x" "1.2 - 1.4" "<1 || >=2, !=2.1" "*" }}{{ range list "1.4.2" "v1.5.0-gke.1" "2" "2.1.0" }}{{ semverCompare $c . }} {{ end }}{{ end }}
{{ $a := fromYaml "{a: {}, b: [1], c: {}, d: {x: 0}, e: false}" }}{{ $b := fromYaml "{a: {x: null, z: 1}, b: {x: 1}, c: {x: null}, d: {x: 2}, e: true, f: {}}" }}{{ mustMerge (mustDeepCopy $a) $b }} {{ mustMergeOverwrite (deepCopy $a) $b }} {{ mergeOverwrite (deepCopy $b) $a }}
{{ $a := dict "m" (dict "x" 1) }}{{ mergeOverwrite (dict) $a (dict "m" (dict "x" 2)) }} {{ $a }} {{ merge .missing .map }} {{ merge .missing .missing | toYaml }} {{ merge (dict) .missing | toJson }} {{ unset .missing "a" }}
`),
  '{{ regexReplaceAll "(.*)/(.*)" .path.path "$\u007b2}_$\u007b1}" }}',
];

/** They differ with `missingkey`. */
export const WITH_ZERO = lines(`
{{ .missing }} [{{ .values.missing }}] {{ .missing | default "d" }} {{ (.missing).a }} {{ .values.missing | upper }}
`);
export const WITH_ERROR = lines(`
{{ .none }} {{ index . "missing" | default "d" }} {{ dig "missing" "d" . }} {{ if hasKey . "missing" }}{{ .missing }}{{ end }}
`);

/** Each of these fails a set of its own: a part of the controller's message, a template, and any `missingkey`. */
export const FAULTY_TEMPLATES = lines(String.raw`
not defined :: {{ path.basename }}
not defined :: {{ if false }}{{ env "HOME" }}{{ end }}
bad character :: {{ .with-dash }}
undefined variable :: {{ if true }}{{ $a := 1 }}{{ end }}{{ $a }}
unexpected EOF :: {{ if .yes }}
unexpected {{end}} :: {{ end }}
unclosed action :: {{ .text
missing value :: {{ }}
malformed character :: {{ default 'abc' .text }}
invalid syntax :: {{ "\d" }}
comment ends :: {{/* a */ }}
in operand :: {{ len(.text) }}
non executable :: {{ .text | "a" }}
outside :: {{ break }}
arguments :: {{ .text "a" }}
nil pointer :: {{ .none.a }}
nil pointer :: {{ .missing.a }} :: zero
no entry :: {{ .missing | default "d" }} :: error
nil data :: {{ (.none).a }} :: error
evaluate field :: {{ .text.a }}
out of range :: {{ index .items 3 }}
index :: {{ index .missing "a" }}
index :: {{ index .items .size }}
iterate :: {{ range .text }}{{ end }}
incompatible :: {{ eq .size 3 }}
incompatible :: {{ eq .yes "true" }}
comparison :: {{ lt .missing 1 }}
expected string :: {{ lower .size }}
expected string :: {{ .missing | lower }}
expected int :: {{ trunc (add 1 1) .text }}
expected bool :: {{ ternary 1 2 .text }}
wrong type :: {{ hasKey .none "a" }}
wrong type :: {{ hasKey .values "a" }}
conversion :: {{ dig "values" "a" "d" . }}
wrong number :: {{ replace "a" .text }}
out of range :: {{ substr 20 30 .text }}
divide by zero :: {{ div 1 0 }}
nil map :: {{ set .missing "a" 1 }}
wrong type :: {{ merge .values .map }}
missing closing :: {{ mustRegexMatch "(" .text }}
Perl syntax :: {{ regexFind "(?=a)" .text }}
semantic version :: {{ semver "latest" }}
improper constraint :: {{ semverCompare "==1" "1" }}
improper constraint :: {{ semverCompare "~2||1 - 3" "1" }}
evaluate field :: {{ (semver "1").IncPatch.Original }}
on purpose :: {{ fail "on purpose" }}
`).map((line) => line.split(' :: '));
