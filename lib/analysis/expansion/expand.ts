import { memoize } from '../../common/collections.js';
import { LimitError } from '../../common/errors.js';
import { clipped } from '../../common/text.js';
import { type Fields, fieldsOf } from '../../common/values.js';
import type { Snapshot } from '../../watch/inputs/snapshot.js';
import { faultOf, manifestOf, renderApplication, templateOf } from './application.js';
import { Budget, checkLimit, STEPS_PER_ERROR } from './budget.js';
import { invalid, NotExpandable, type NotExpanded } from './errors.js';
import { generate, isOrdered, kindsOf } from './generators.js';
import { type Generating, GeneratorRepository } from './git-generator.js';
import { fromParsed } from './go-yaml.js';
import { MapEdits } from './map-edits.js';
import { named } from './places.js';
import { Renderer } from './renderer.js';
import { decodeStruct, dictOf, SET_SPEC } from './shapes.js';
import { type Dict, dictAt, dictsAt, listAt, textAt } from './value.js';

/** The files that a Git generator reads, or a clause that says why they are not at hand. */
export type GeneratorFiles = (repoURL: string, revision: string) => Promise<Snapshot | { absent: string }>;

export interface Expansion {
  /** As the controller would create them, with their namespace and their owner. None is a guess. */
  applications: Record<string, unknown>[];
  /** Empty only if `applications` are all that there are. */
  notExpanded: NotExpanded[];
}

/**
 * The Applications that Argo CD's controller would create for a set, whose `metadata.namespace` is filled in.
 * No input makes it throw; only a failure of `filesOf` or of a read does.
 */
export async function expandSet(set: unknown, filesOf: GeneratorFiles): Promise<Expansion> {
  try {
    return await expand(fieldsOf(set), filesOf);
  } catch (error) {
    if (!(error instanceof NotExpandable || error instanceof LimitError)) throw error;
    const why = error instanceof NotExpandable ? error.why : 'unsupported';
    return { applications: [], notExpanded: [{ why, cause: clipped(error.message) }] };
  }
}

async function expand(set: Fields, filesOf: GeneratorFiles): Promise<Expansion> {
  const budget = new Budget();
  const written = dictOf(fromParsed(set.spec, budget), 'spec');
  if (!written.has('generators') || !written.has('template'))
    invalid('the set needs spec.generators and spec.template');
  const spec = decodeStruct(written, SET_SPEC, 'spec');
  const generating = generatingFor(spec, filesOf, budget);
  const gaps = new Map<string, NotExpanded>(unknownGenerators(written, spec).map((gap) => [gap.cause, gap]));
  // After any fault in generating or rendering, the controller touches none of the set's Applications.
  const noteGap = (error: unknown): [] => {
    if (!(error instanceof NotExpandable) || error.why === 'invalid') throw error;
    budget.spend(STEPS_PER_ERROR);
    gaps.set(error.message, { why: error.why, cause: error.message });
    return [];
  };

  const attempt = (work: () => Dict[]): Dict[] => {
    try {
      return work();
    } catch (error) {
      return noteGap(error);
    }
  };

  const rendered: Dict[] = [];
  for (const [at, generator] of dictsAt(spec, 'generators').entries()) {
    for (const kind of kindsOf(generator)) {
      const place = `spec.generators[${at}]`;
      const results = await generate(generator, kind, place, generating).catch(noteGap);
      checkLimit('generatedApplications', rendered.length + results.length);
      if (results.length === 0) continue;
      const template = templateOf(dictAt(dictAt(generator, kind), 'template'), dictAt(spec, 'template'), budget);
      const jobs = results.map(
        (parameters) => () => attempt(() => [renderApplication(template, parameters, spec, generating)]),
      );
      const applications = isOrdered(generator, kind)
        ? jobs.flatMap((job) => job())
        : attempt(() => generating.edits.inAnyOrder(() => `the Applications of ${place}`, jobs).flat());
      for (const application of applications) rendered.push(application);
    }
  }
  const { applications, notExpanded } = validated(rendered, fieldsOf(set.metadata));
  return { applications, notExpanded: [...gaps.values(), ...notExpanded] };
}

const STEPS_PER_PATH = 40;

function generatingFor(spec: Dict, filesOf: GeneratorFiles, budget: Budget): Generating {
  const repositories = new Map<string, Promise<GeneratorRepository>>();
  let hasListed = false;
  const edits = new MapEdits(budget);
  return {
    budget,
    edits,
    renderer: new Renderer(spec, { budget, edits }),
    hasProject: textAt(dictAt(dictAt(spec, 'template'), 'spec'), 'project') !== '',
    repository: (repoURL, revision) =>
      memoize(repositories, JSON.stringify([repoURL, revision]), async () => {
        checkLimit('generatorRevisions', repositories.size + 1);
        const files = await filesOf(repoURL, revision);
        if ('absent' in files) throw new NotExpandable('no files', files.absent);
        // The size of one repository is not the set's doing, but a matrix can ask for many revisions.
        if (hasListed) budget.spend(STEPS_PER_PATH * files.files.size);
        hasListed = true;
        return new GeneratorRepository(files, budget);
      }),
  };
}

/** Argo CD 3.4 skips these, but a later one may know them. */
function unknownGenerators(written: Dict, spec: Dict): NotExpanded[] {
  const known = dictsAt(spec, 'generators');
  return listAt(written, 'generators').flatMap((generator, index) => {
    if (!(generator instanceof Map) || kindsOf(known[index] ?? new Map()).length > 0) return [];
    return kindsOf(generator)
      .filter((kind) => generator.get(kind) !== null)
      .map(
        (kind): NotExpanded => ({ why: 'unsupported', cause: `pathgate does not know the generator ${named(kind)}` }),
      );
  });
}

/** These faults stop only their own Applications. Of those that share a name, none is created. */
function validated(rendered: Dict[], metadata: Fields): Expansion {
  const byName = new Map<string, Dict[]>();
  for (const application of rendered) {
    memoize(byName, textAt(dictAt(application, 'metadata'), 'name'), () => []).push(application);
  }
  const expansion: Expansion = { applications: [], notExpanded: [] };
  for (const [name, [application = new Map(), twin]] of byName) {
    const fault = twin ? 'is generated more than once' : faultOf(application);
    if (fault) expansion.notExpanded.push({ why: 'invalid', cause: `the Application ${named(name)} ${fault}` });
    else expansion.applications.push(manifestOf(application, metadata));
  }
  return expansion;
}
