import { compareVersions, MAX_LENGTH, parseVersion, satisfies } from '../../../git/semver.js';
import { invalid, unsupported } from '../errors.js';
import { Uint64, type Value, Version } from '../value.js';
import { type Runtime, type TemplateFunction, takes } from './signature.js';

const STEPS_PER_CHARACTER = 12;

export const VERSION_FUNCTIONS: Record<string, TemplateFunction> = {
  semver: takes(['text'], (text, runtime) => versionOf(text, true, runtime)),
  semverCompare: takes(['text', 'text'], (constraint, text, runtime) => {
    spendOnParsing(constraint, runtime);
    const answer = satisfies(constraint, versionOf(text, true, runtime).parts);
    return answer ?? invalid('"semverCompare" needs a constraint, such as ">=1.2", as its first argument');
  }),
};

/** Each gets its version as its first argument. */
const METHODS: Record<string, TemplateFunction> = {
  Major: number(0),
  Minor: number(1),
  Patch: number(2),
  Prerelease: takes(['version'], ({ parts }) => parts.prerelease.join('.')),
  Metadata: takes(['version'], ({ parts }) => parts.metadata),
  String: takes(['version'], String),
  Original: takes(['version pointer'], ({ original }) => original),

  IncMajor: increasing(0),
  IncMinor: increasing(1),
  IncPatch: increasing(2),
  SetPrerelease: takes(['version', 'text'], (version, label, runtime) =>
    relabelled(version, label, version.parts.metadata, runtime),
  ),
  SetMetadata: takes(['version', 'text'], (version, metadata, runtime) =>
    relabelled(version, version.parts.prerelease.join('.'), metadata, runtime),
  ),

  Compare: comparing((order) => BigInt(Math.sign(order))),
  Equal: comparing((order) => order === 0),
  LessThan: comparing((order) => order < 0),
  LessThanEqual: comparing((order) => order <= 0),
  GreaterThan: comparing((order) => order > 0),
  GreaterThanEqual: comparing((order) => order >= 0),
};

export function callMethod(version: Version, name: string, values: Value[], runtime: Runtime): Value {
  const method = Object.hasOwn(METHODS, name) ? METHODS[name] : undefined;
  if (!method && /^(?:Value|Scan|(?:Unm|M)arshal(?:JSON|Text))$/.test(name)) unsupported(`the method "${name}"`);
  if (!method) invalid('a version has no such field; it has Major, Minor, Patch, Prerelease and Metadata');
  runtime.budget.spend(16 + version.original.length);
  return method.run(name, [version, ...values], runtime);
}

function spendOnParsing(text: string, { budget }: Runtime): void {
  if (text.length > MAX_LENGTH) unsupported(`a version or a constraint of over ${MAX_LENGTH} characters`);
  budget.spend(40 + text.length * STEPS_PER_CHARACTER);
}

function versionOf(text: string, isPointer: boolean, runtime: Runtime): Version {
  spendOnParsing(text, runtime);
  const parts = parseVersion(text) ?? invalid('a value is not a semantic version');
  if (parts.numbers.some((part) => part >= 2n ** 63n)) unsupported('a version with such large numbers');
  return new Version(text, parts, isPointer);
}

/** Go keeps the "v" of the version that it started from, where nothing can read it. */
function relabelled({ parts }: Version, prerelease: string, metadata: string, runtime: Runtime): Version {
  if (prerelease.includes('+')) invalid('a pre-release holds a "+"');
  const text = `${parts.numbers.join('.')}${prerelease && `-${prerelease}`}${metadata && `+${metadata}`}`;
  return versionOf(text, false, runtime);
}

function number(at: number): TemplateFunction {
  return takes(['version'], ({ parts }) => new Uint64(parts.numbers[at] ?? 0n));
}

function increasing(at: number): TemplateFunction {
  return takes(['version'], ({ parts }, runtime) => {
    // The next patch after a pre-release is its release.
    const step = at === 2 && parts.prerelease.length > 0 ? 0n : 1n;
    const numbers = parts.numbers.map((part, index) => (index > at ? 0n : part + (index === at ? step : 0n)));
    return versionOf(numbers.join('.'), false, runtime);
  });
}

function comparing(answer: (order: number) => Value): TemplateFunction {
  return takes(['version pointer', 'version pointer'], (a, b) => answer(compareVersions(a.parts, b.parts)));
}
